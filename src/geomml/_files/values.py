"""What a cell's text means: missing, a number in one of two conventions, a date, or a word."""

import re
import unicodedata

# What a source can declare about a column. ENTRY is one number of a vector.
NUMERIC, ENTRY, CATEGORICAL, TEXT = "numeric", "entry", "categorical", "text"
DATE, DURATION, VECTOR, NESTED = "date", "duration", "vector", "nested values"
# With NUMERIC, CATEGORICAL and DATE, these are the roles that a column can be guessed to have.
FREE_TEXT, IDENTIFIER, ROW_INDEX, CONSTANT = "free text", "identifier", "row index", "constant"
EXACT_WHOLE = 2**53  # past this, a float cannot hold every whole number
TRUTHS = {"false": 0, "true": 1}
_SPREADSHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"}
MISSING_LABEL = {"", "?", "n/a", "nan", "null", "<na>", r"\n", *_SPREADSHEET_ERRORS}
MISSING_TEXT = {*MISSING_LABEL, "na"}
# In a text column these may well be categories.
MISSING_NUMBER = {*MISSING_TEXT, "none", "nil", "missing", "n.a.", "-", "--", "–", "—", ".", "..", "...", "-nan"}

NO_MONEY = r"^[$€£¥₹]\s*[-–]$|^[-–]\s*[$€£¥₹]$"
_ANY_NUMBER = re.compile(
    NO_MONEY + r"|[-+−(]?\s?[$€£¥₹]?\s?-?[.,]?\d(?:[\d.,'’]|\s\d{3})*(?:[eE][-+]?\d+)?\s?[$€£¥₹%]?[-)]?"
)
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
ZONE = r"z|(?:utc|gmt)?[+-]\d\d(?::?\d\d)?|utc|gmt|[cew]es?t|(?:a[cekw]|nz|sa|[a-z])[ds]t"
_TIME = rf"\d{{1,2}}:\d\d(?::\d\d(?:[.,]\d+)?)?\s?(?:[ap]m)?\s?(?:{ZONE})?"
CTIME = rf"((?:[a-z]{{3}} )?{_MONTH} +\d\d?) ({_TIME}) (\d{{4}})"  # Wed Mar  1 12:00:00 UTC 2023
WEB_LOG_TIME = rf"(\d\d/{_MONTH}/\d{{4}}):({_TIME})"  # 01/Mar/2023:12:00:00 -0700
_DAYS = [
    r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}",
    r"\d{1,2}[-/.]\d{1,2}[-/.](?:\d\d|\d{4})",
    r"(?:19|20)\d\d-[01]\d",
    r"\d{4}年\d{1,2}月\d{1,2}日",
    rf"(?:[a-z]+,? )?\d{{1,2}}[-. ]+{_MONTH}[-., ]+\d{{2,4}}",
    rf"(?:[a-z]+,? )?{_MONTH}\.?[- ](?:\d{{1,2}},? )?\d{{2,4}}",
]
DATE_PATTERN = rf"(?i)^(?:(?:{'|'.join(_DAYS)})(?:[t, ]+{_TIME}(?:\[\S+\])?)?|{_TIME}|{CTIME}|\[?{WEB_LOG_TIME}\]?)$"
_DATE = re.compile(DATE_PATTERN)
_ENTITY = "patient|subject|participant|person|user|customer|client|student|employee|store|shop|site|firm|device|product"
_ENTITY_NAME = re.compile(rf"(?i)({_ENTITY})[\W_]*(id|no\.?|nr\.?|number|code)?")
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|identifier)$|^id[\W_]|^(index|idx|row|rownames|#|no\.?|nr\.?)$|^unnamed: \d+$"
    r"|^(row|sample|serial|case|record|customer|patient|user)[\W_]*(code)?[\W_]*(id|no\.?|number)$|^__index_level_\d+__$)"
    r"|[a-z]I[dD]$"
)


def tidy(text: str) -> str:
    """Without stray spaces and invisible characters, and with one spelling of each accent."""
    if not text.isascii() or "\0" in text:
        text = re.sub("[\0\u200b\ufeff]", "", unicodedata.normalize("NFC", text))
    return " ".join(text.split())


def class_key(text: str, keep_case: bool = False) -> str:
    """Spellings with one key are one class or category. 1.0 is 1, but 007 is not 7."""
    key = re.sub(r"^(-?\d+)[.,]0+$", r"\1", tidy(unicodedata.normalize("NFKC", text)))
    return key if keep_case else key.casefold()


def looks_missing(cell: str) -> bool:
    return cell.lower() in MISSING_NUMBER


def looks_numeric(cell: str) -> bool:
    """A quick, generous test for finding a table's layout."""
    return _ANY_NUMBER.fullmatch(cell) is not None


def looks_like_date(cell: str) -> bool:
    return _DATE.match(cell) is not None


def has_identifier_name(name: str) -> bool:
    return _ID_NAME.search(name) is not None


def has_entity_name(name: str, *, is_numbered: bool = False) -> bool:
    """Whether a column is named for something that has rows of its own, as "patient" is, or if numbered "store_no"."""
    return bool((found := _ENTITY_NAME.fullmatch(name)) and (found[2] or not is_numbered))
