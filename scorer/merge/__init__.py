"""Combining several predictions into one."""
