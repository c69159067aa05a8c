"""Chromium and Firefox behind one small interface. They look up no host, so they can open only local files."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

WIDE = 900
FIREFOX_SETTINGS = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "toolkit.telemetry.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "app.normandy.enabled": False,
    # Each further process costs time.
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
    "extensions.webextensions.remote": False,
    "browser.newtab.preload": False,
    "browser.tabs.remote.separatePrivilegedContentProcess": False,
    # So does each frame that is painted.
    "layout.frame_rate": 10,
    "ui.prefersReducedMotion": 1,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
}
# The first has no window to draw, and takes the least time. Debian's script for it on PATH would leave it running.
CHROMIUMS = "/usr/lib/chromium/chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"
CHROMIUM_FLAGS = (
    "--headless",
    "--no-sandbox",  # which root needs
    "--disable-gpu",
    "--disable-site-isolation-trials",
    "--disable-smooth-scrolling",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
)
# The page's policy forbids every request, so an attempt shows as a violation.
NOTE_TROUBLE = """() => {
  window.trouble = [];
  addEventListener("error", (event) => trouble.push(event.message));
  addEventListener("securitypolicyviolation", (event) => trouble.push(event.blockedURI));
}"""
CHANGE_VIEW = """
  scrollTo(0, 0);
  history.replaceState(null, "", `#${arguments[0]}`);
  dispatchEvent(new HashChangeEvent("hashchange"));
"""
CHOOSE = """
  for (const [id, value] of Object.entries(arguments[0])) {
    const control = Object.assign(document.getElementById(id), { value });
    if (control.value !== value || !control.checkVisibility()) throw Error(`${id} does not offer ${value}`);
  }
  const [last] = Object.keys(arguments[0]).slice(-1);
  document.getElementById(last)?.dispatchEvent(new Event("input", { bubbles: true }));
"""


def program(*names, required=False):
    """Return the first of these programs that is installed. Without one the test skips, unless it is `required`."""
    found = next(filter(None, map(shutil.which, names)), None)
    if not found:
        (pytest.fail if required else pytest.skip)(f"needs {names[0]} on PATH")
    return found


def chromium(downloads):
    required = bool(os.environ.get("CI")) and sys.platform == "linux"
    options = webdriver.ChromeOptions()
    options.binary_location = program(*CHROMIUMS, required=required)
    options.enable_bidi = True
    for flag in CHROMIUM_FLAGS:
        options.add_argument(flag)
    driver = webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver", required=required)))
    driver.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(downloads)})
    return driver


def firefox(downloads):
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = program("firefox-esr", "firefox"), True
    options.add_argument("--headless")
    for name, value in (FIREFOX_SETTINGS | {"browser.download.dir": str(downloads)}).items():
        options.set_preference(name, value)
    return webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver")))


class Tab:
    """The one tab that all the tests of a browser share. Methods take CSS selectors."""

    def __init__(self, driver, downloads):
        self.driver, self.downloads, self.width = driver, downloads, None
        driver.script.add_preload_script(NOTE_TROUBLE)

    def open(self, path, view=""):
        """Show a file with `view` after the # of its address. Loading is slow, so an open report is used again."""
        address = Path(path).resolve().as_uri()
        self.resize(WIDE)
        if self.driver.current_url.partition("#")[0] == address:
            self.driver.execute_script(CHANGE_VIEW, view)
        else:
            self.driver.get(f"{address}#{view}")
        return self

    def resize(self, width):
        if width != self.width:
            size, self.width = {"width": width, "height": 600}, width
            self.driver.browsing_context.set_viewport(context=self.driver.current_window_handle, viewport=size)
            self.driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    def value(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def each(self, selector, expression):
        """Return the value of a JavaScript expression for each element `e`."""
        return self.value(f"[...document.querySelectorAll(arguments[0])].map((e) => ({expression}))", selector)

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def rows(self, selector):
        return self.each(f"{selector} tbody tr", "[...e.cells].map((cell) => cell.innerText.trim())")

    def boxes(self, selector):
        return self.each(selector, "{ text: e.textContent, ...e.getBoundingClientRect().toJSON() }")

    def element(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def choose(self, **choices):
        """Set some controls by their ids, and return what the page says that it now shows."""
        self.driver.execute_script(CHOOSE, choices)
        return self.texts(".count")[0]

    def press(self, *keys, holding=None):
        actions = webdriver.ActionChains(self.driver)
        if holding:
            actions.key_down(holding).send_keys(*keys).key_up(holding).perform()
        else:
            actions.send_keys(*keys).perform()

    def wait_until(self, condition):
        return WebDriverWait(self.driver, 30, poll_frequency=0.05).until(lambda _: condition())
