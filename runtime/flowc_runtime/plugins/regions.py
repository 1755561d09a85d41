"""Whether a place lies in a region, as people write one: `Maine`, `ME`, `USA`."""

from __future__ import annotations

import unicodedata
from collections.abc import Mapping

_AREAS = ("country", "country_code", "admin1", "admin2", "admin3", "admin4")
_COUNTRIES = {
    "US": ("USA", "United States of America"),
    "GB": ("UK", "Great Britain", "Britain"),
    "AE": ("UAE",),
    "NL": ("Netherlands", "The Netherlands", "Holland"),
    "CZ": ("Czech Republic", "Czechia"),
    "TR": ("Turkey", "Türkiye"),
}
_POSTAL_CODES = {
    "US": "AL Alabama, AK Alaska, AZ Arizona, AR Arkansas, CA California, CO Colorado, "
    "CT Connecticut, DE Delaware, DC District of Columbia, DC Washington D.C., "
    "FL Florida, GA Georgia, HI Hawaii, ID Idaho, IL Illinois, IN Indiana, IA Iowa, "
    "KS Kansas, KY Kentucky, LA Louisiana, ME Maine, MD Maryland, MA Massachusetts, "
    "MI Michigan, MN Minnesota, MS Mississippi, MO Missouri, MT Montana, NE Nebraska, "
    "NV Nevada, NH New Hampshire, NJ New Jersey, NM New Mexico, NY New York, "
    "NC North Carolina, ND North Dakota, OH Ohio, OK Oklahoma, OR Oregon, "
    "PA Pennsylvania, RI Rhode Island, SC South Carolina, SD South Dakota, "
    "TN Tennessee, TX Texas, UT Utah, VT Vermont, VA Virginia, WA Washington, "
    "WV West Virginia, WI Wisconsin, WY Wyoming",
    "CA": "AB Alberta, BC British Columbia, MB Manitoba, NB New Brunswick, "
    "NL Newfoundland and Labrador, NS Nova Scotia, NT Northwest Territories, "
    "NU Nunavut, ON Ontario, PE Prince Edward Island, QC Quebec, SK Saskatchewan, "
    "YT Yukon",
    "AU": "ACT Australian Capital Territory, NSW New South Wales, "
    "NT Northern Territory, QLD Queensland, SA South Australia, TAS Tasmania, "
    "VIC Victoria, WA Western Australia",
}


def lies_in(place: Mapping[str, object], region: str) -> bool:
    """`place` is as Open-Meteo's geocoder gives it."""
    country, state = place.get("country_code"), _plain(place.get("admin1"))
    names = [place.get(area) for area in _AREAS if place.get(area)]
    names += _COUNTRIES.get(str(country), ())
    for home, listing in _POSTAL_CODES.items():
        pairs = (pair.split(" ", 1) for pair in listing.split(", "))
        if country in (home, None):
            names += (code for code, name in pairs if _plain(name) == state)
    return _plain(region) in map(_plain, names)


def _plain(name: object) -> str:
    """Without case, accents, spaces or full stops."""
    return "".join(
        filter(str.isalnum, unicodedata.normalize("NFKD", str(name).casefold()))
    )
