"""Arabic normalisation. It feeds the encoder and never reaches the output."""

import re
import unicodedata

PRESENTATION_FORMS = re.compile("[\ufb50-\ufdff\ufe70-\ufefc]+")
DIACRITICS_AND_TATWEEL = re.compile("[\u0610-\u061a\u064b-\u0652\u0656-\u065f\u0670\u06d6-\u06ed\u0640]")


def normalise(word: str) -> str:
    plain = PRESENTATION_FORMS.sub(lambda forms: unicodedata.normalize("NFKC", forms[0]), word)
    return DIACRITICS_AND_TATWEEL.sub("", unicodedata.normalize("NFC", plain))
