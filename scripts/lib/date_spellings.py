"""Puts the date of a time into ISO order, given how the file spells it. The extension reads the rest."""
import re
from collections.abc import Iterable
from datetime import date, datetime, timedelta

# The last day of January 2024, in each.
SPELLINGS = {"day-first": "31/01/2024", "month-first": "01/31/2024", "dotted": "31.01.2024", "serial": "45322"}

SHORT_DATE = re.compile(r"(\d\d?)([/.-])(\d\d?)\2(\d{4}|\d\d)(?:,?(\s.*))?")
SERIAL_DATE = re.compile(r"(\d+)(?:[.,](\d*))?")
SERIAL_EPOCH = datetime(1899, 12, 30)  # day 0 of Excel, LibreOffice and Google Sheets
MILLISECOND_DECIMALS = 9  # of a day


def respelled(time: str, spelling: str) -> str:
    """Raises ValueError if it is no date in that spelling. One that has its year first or names its month stays."""
    if spelling == "serial" and (serial := SERIAL_DATE.fullmatch(time)):
        return from_serial(serial[1], serial[2] or "")
    short = SHORT_DATE.fullmatch(time)
    if not short:
        return time
    first, separator, second, year, rest = short.groups("")
    if spelling == "serial" or (spelling == "dotted" and separator != "."):
        raise ValueError(time)
    month, day = (first, second) if spelling == "month-first" else (second, first)
    full_year = int(year) if len(year) == 4 else datetime.strptime(year, "%y").year
    return date(full_year, int(month), int(day)).isoformat() + rest


def from_serial(days: str, decimals: str) -> str:
    seconds = round(float(f"0.{decimals}") * 86400, 3 if len(decimals) >= MILLISECOND_DECIMALS else 0)
    try:
        return str(SERIAL_EPOCH + timedelta(days=int(days), seconds=seconds))
    except OverflowError:
        raise ValueError(days) from None


def possible_spellings(times: Iterable[str]) -> list[str]:
    """Those in which all of the times are dates, and which would read some of them differently."""
    distinct = set(times)

    def fits(spelling: str) -> bool:
        try:
            return {respelled(time, spelling) for time in distinct} != distinct
        except ValueError:
            return False

    possible = [spelling for spelling in SPELLINGS if fits(spelling)]
    return ["dotted"] if "dotted" in possible else possible
