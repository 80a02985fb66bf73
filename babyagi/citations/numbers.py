"""Extraction of numbers from text in any supported notation or language."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

_SCALE_WORDS = {
    1e2: "hundred",
    1e3: "thousands?|tsd|tausend|mille|тыс\\w*",
    1e5: "lakhs?",
    1e6: "mill?i[oó]n(?:s|en|es|i|e)?|millones|milh(?:ão|ões)|miljoen|mio|mln|mn|млн|миллион\\w*",
    1e7: "crores?",
    1e9: "billions?|bn|bln|mrd|mld|milliard(?:s|en?)?|miliard[io]|mil millones|млрд|миллиард\\w*",
    1e12: "trillions?|tn|trn|billionen|bio|трлн",
}
_SCALE_LETTERS = {"k": 1e3, "m": 1e6, "mm": 1e6, "b": 1e9, "t": 1e12, "mil": 1e3}  # Ambiguous: 5m may be metres.
_SCALE_REGEX = "|".join(_SCALE_WORDS.values())
_CJK_DIGITS = {
    digit: value for value, digits in enumerate(["零〇", "一", "二两兩", *"三四五六七八九"]) for digit in digits
}
_CJK_SCALES = {
    "十": 10,
    "百": 100,
    "千": 1e3,
    "천": 1e3,
    **dict.fromkeys("万萬만", 1e4),
    **dict.fromkeys("亿億억", 1e8),
}
_CJK_SCALES |= dict.fromkeys("兆조", 1e12)
_CJK_SCALE_REGEX = f"[{''.join(_CJK_SCALES)}](?![米克瓦卡升帕赫]|分[点之比])"  # 千米 is a unit.
_CJK_NUMBER_PATTERN = re.compile(f"[{''.join(_CJK_DIGITS)}十百千][{''.join(_CJK_DIGITS)}十百千万萬亿億]{{0,15}}")
_NUMBER_PATTERN = re.compile(
    r"(?=[\d.])(?:"
    rf"(?P<mixed>(?:\d[\d,.]{{0,15}} ?(?:[多余]?{_CJK_SCALE_REGEX}){{1,2}}){{1,4}}(?:\d{{1,4}}(?![\d,.年]))?)"
    r"|(?P<digits>\d{1,3}(?:[ \u00a0\u202f\u2009'’]\d{3}(?!\d)){1,6}(?:[.,]\d{1,15})?"
    r"|\d{1,30}(?:[.,٫٬．]\d{1,30}){0,8}|(?<![\w.)])\.\d{1,15})"
    r"(?:(?:e|\s?[×x]\s?10\^)(?P<power>[-+]?\d{1,2})\b"
    r"|\s?[×x]\s?10(?P<raised_power>[⁻⁺]?[⁰¹²³⁴-⁹]{1,2}))?"
    rf"(?:[\s-]?(?P<word>{_SCALE_REGEX})\b|\s?(?P<letter>{'|'.join(_SCALE_LETTERS)})(?![a-z²³/]))?)",
    re.IGNORECASE,
)
_SUPERSCRIPT_TABLE = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-")
# A claim may write 2⁴⁸ as 2^48. After any other base, a superscript is probably a footnote marker.
_RAISED_POWER_PATTERN = re.compile(r"(?<![\d.,])(?:2|10)⁻?([⁰¹²³⁴-⁹]{1,4})")
_SMALL_NUMBER_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
)
_NUMBER_WORDS = {
    **{word: value for value, word in enumerate(f"{_SMALL_NUMBER_WORDS} seventeen eighteen nineteen".split())},
    **{f"{stem}ty": 10 * n for n, stem in enumerate(["twen", "thir", "for", "fif", "six", "seven", "eigh", "nine"], 2)},
}
_WORD_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12}
_NUMBER_WORD_REGEX = "|".join([*_NUMBER_WORDS, *_WORD_SCALES])
_SPELLED_NUMBER_PATTERN = re.compile(
    rf"\b(?:half a |a )?(?:{_NUMBER_WORD_REGEX})\b(?:(?:[ -]| and a half |(?<=hundred) and "
    rf"|(?<=thousand) and )(?:{_NUMBER_WORD_REGEX})\b){{0,12}}"
)
_ORDINAL_SEQUENCES = (
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth "
    "fifteenth sixteenth seventeenth eighteenth nineteenth twentieth",
    "january february march april may june july august september october november december",
    "jan feb mar apr may jun jul aug sep oct nov dec",
    "once twice",
    "single double triple",
    "eins zwei drei vier fünf sechs sieben acht neun zehn elf zwölf",
    "une deux trois quatre cinq six sept huit neuf dix onze douze",
    "uno dos tres cuatro cinco seis siete ocho nueve diez",
    "один два три четыре пять шесть семь восемь девять десять",
)
_IMPLIED_VALUES = {word: value for row in _ORDINAL_SEQUENCES for value, word in enumerate(row.split(), 1)}
_IMPLIED_VALUES |= {"half": 50, "quarter": 25, "decade": 10, "century": 100, "free": 0}
_DECLARED_SCALE_PATTERN = re.compile(
    rf"(?i)(?:\bin |\(|, |(?:[$€£]|\b(?:usd|eur|gbp|chf)) ?)({_SCALE_REGEX})\b"
    r"|(?:[$€£]|\b(?:usd|eur|gbp|chf) ?)(mm|[kmb])\b|((?<![\d,.])['’]?000['’]?s?\))"
)
# The number is part of a name: COVID-19, GPT-4, 10-K, 5G, 401(k).
_IDENTIFIER_PREFIX_PATTERN = re.compile(r"(?<![^\W_])(?!(?i:mid|pre|post|early|late|top)-)\w*[A-Z]\w*[-‑]$")
_IDENTIFIER_SUFFIX_PATTERN = re.compile(r"[-‑][A-Z]{1,2}\b|[DGQ]\b|\([a-z]\)")
_NAME_PREFIX_PATTERN = re.compile(r"(?<=[\w,] )[A-Z][\w&]*\.? $")  # Windows 11, Note 7, March 5.
# In such a text, 4,817 is not 4.817.
_DECIMAL_POINT_HINT_PATTERN = re.compile(r"(?i)\d\.\d\d?(?![\d.])|\$|\b(?:the|and|total)\b")
_ADJACENT_YEAR_PATTERN = re.compile(
    r"(?i)\b(?:(?:following|next|previous|prior|last) year|year (?:later|earlier|before))\b"
)
_RANGE_SEPARATOR_PATTERN = re.compile(r"\s?(?:[-–—~至到]|to|and|or|bis)\s?[$€£]?")
_NON_CLAIM_PREFIX_PATTERN = re.compile(  # Part of a name such as CO2, a section number, list numbering, or a remainder.
    r"(?i)(?:(?<!usd)(?<!eur)(?<!gbp)(?<!chf)(?<![^\W\d]v)(?<=[a-uw-z_])|[a-z]\^|[a-z]v"
    r"|\b(?:pages?|pp?\.|step|table|figure|fig\.|section|chapter|item|note|exhibit|slide|option"
    r"|the other|the remaining) |#|[§¶] ?|(?:§§|¶¶)[\d., –-]*)$"
)
_APPROXIMATION_PATTERN = re.compile(
    r"(?i)(?:\b(?:about|around|roughly|approx\w*|nearly|almost|some|circa|ca|close to|estimated|etwa|rund|fast|knapp"
    r"|environ|près de|unos|casi|cerca de|около|почти|примерно)\b|[~≈约約近])\D{0,6}$"
)
_BOUND_PATTERN = re.compile(r"(?i)(?:\b(?:over|under|than|at least|über|als|plus de|más de|более)\b|[><]|超过)\D{0,6}$")
_MAX_UNCHECKED_COUNT = 12  # Small spelled-out numbers ("three models") are usually the writer's own count.
_RELATIVE_TOLERANCE = 1e-12


class ParsedNumber(NamedTuple):
    value: float
    precision: float  # The place value of the last digit.


@dataclass(frozen=True)
class NumericClaim:
    """A number in a claim. A source supports it with a value in one of the ranges, or with the same label."""

    text: str
    exact_ranges: tuple[tuple[float, float], ...] = ()
    rounded_ranges: tuple[tuple[float, float], ...] = ()
    label: str = ""  # For a version or clause number such as 3.11.2, which has no numeric value.
    start: int = field(default=0, compare=False)
    is_name: bool = field(default=False, compare=False)  # A year, or part of a name, which a document states once.

    def matches_value(self, value: float) -> bool:
        return any(low <= value <= high for low, high in self.exact_ranges + self.rounded_ranges)

    def apply_scales(self, scales: Collection[float]) -> NumericClaim:
        """Return this number with further interpretations: multiplied by each of `scales`."""
        exact_ranges, rounded_ranges = (
            tuple((low * scale, high * scale) for scale in {1, *scales} for low, high in ranges)
            for ranges in (self.exact_ranges, self.rounded_ranges)
        )
        return replace(self, exact_ranges=exact_ranges, rounded_ranges=rounded_ranges)


def find_declared_scales(text: str) -> frozenset[float]:
    """Return the scales that `text` declares for other numbers, as in "(in millions)" or "Revenue ($bn)"."""
    return frozenset(
        _parse_scale_word(word) if word else _SCALE_LETTERS[letter.lower()] if letter else 1e3
        for word, letter, _ in _DECLARED_SCALE_PATTERN.findall(text)
    )


def iter_numbers(text: str) -> Iterator[tuple[int, int, tuple[float, ...]]]:
    """Yield the start, the end and the possible values of each number in `text`, in order."""
    numbers = [
        (*match.span(), tuple(number.value for number in parsed_numbers))
        for match, parsed_numbers in _iter_numerals(text)
        if parsed_numbers
    ]
    numbers += [
        (*match.span(), (_parse_spelled_number(match[0]),))
        for match in _SPELLED_NUMBER_PATTERN.finditer(text.lower())
        if match[0].split()[0] not in _WORD_SCALES
    ]
    yield from sorted(numbers)


def extract_values(text: str, scales: Collection[float] = ()) -> set[float | str]:
    """Return every interpretation of the numbers and labels in a source's `text`, also multiplied by `scales`."""
    values: set[float | str] = set()
    for match, parsed_numbers in _iter_numerals(text):
        values.update(parsed_number.value for parsed_number in parsed_numbers)
        digits = match["digits"] or ""
        if not parsed_numbers or " " in digits:
            values.update([digits, *map(float, re.findall(r"\d+", digits))])
        if not parsed_numbers:
            values.update(map(float, re.findall(r"^\d+\.\d+", digits)))
    values.update([value * scale for value in values if isinstance(value, float) for scale in scales])
    if _ADJACENT_YEAR_PATTERN.search(text):
        values.update(int(year) + offset for year in re.findall(r"\b(?:1[5-9]|20)\d\d\b", text) for offset in (-1, 1))
    lowercase_text = text.lower()
    words = set(re.findall(r"\w+", lowercase_text))
    values.update(_IMPLIED_VALUES[word] for word in words & _IMPLIED_VALUES.keys())
    if not (words.isdisjoint(_NUMBER_WORDS) and words.isdisjoint(_WORD_SCALES)):
        values.update(_parse_spelled_number(numeral) for numeral in _SPELLED_NUMBER_PATTERN.findall(lowercase_text))
    if not text.isascii():
        values.update(_parse_cjk_number(numeral).value for numeral in _CJK_NUMBER_PATTERN.findall(text))
        values.update(float(power.translate(_SUPERSCRIPT_TABLE)) for power in _RAISED_POWER_PATTERN.findall(text))
    return values


def extract_numeric_claims(claim: str) -> list[NumericClaim]:
    """Return the numbers in `claim` that need a source."""
    numeric_claims = []
    for match, parsed_numbers in _iter_numerals(claim):
        preceding_text = claim[max(0, match.start() - 24) : match.start()]
        following_text = claim[match.end() : match.end() + 12]
        if _NON_CLAIM_PREFIX_PATTERN.search(preceding_text) or (
            re.fullmatch(r"\d", match[0]) and preceding_text[-1:] in "( " and following_text[:1] == ")"
        ):
            continue
        if match[0].isdigit() and (
            _IDENTIFIER_PREFIX_PATTERN.search(preceding_text) or _IDENTIFIER_SUFFIX_PATTERN.match(following_text)
        ):
            continue
        digits = match["digits"] or ""
        if parsed_numbers:
            is_name = re.fullmatch(r"(?:1[5-9]|20)\d\d|\d[A-Z]", match[0]) or (
                match[0].isdigit() and _NAME_PREFIX_PATTERN.search(preceding_text)
            )
            numeric_claim = _make_numeric_claim(match[0], parsed_numbers, preceding_text, following_text)
            is_amount = re.search(r"(?:[$€£]|[A-Z]{3} )$", preceding_text) or following_text.startswith("%")
            numeric_claims.append(replace(numeric_claim, start=match.start(), is_name=bool(is_name and not is_amount)))
        elif "," in digits or re.fullmatch(r"\d\d?\.\d\d?\.\d{4}", digits):
            numeric_claims += [
                _make_numeric_claim(part, [ParsedNumber(float(part), 0)], "", "") for part in re.findall(r"\d+", digits)
            ]
        else:
            numeric_claims.append(NumericClaim(digits, label=digits))
    for match in _SPELLED_NUMBER_PATTERN.finditer(claim.lower()):
        value = _parse_spelled_number(match[0])
        if value > _MAX_UNCHECKED_COUNT and match[0].split()[0] not in _WORD_SCALES:
            precision = max(_WORD_SCALES.get(match[0].split()[-1], 1), 1)
            preceding_text = match.string[max(0, match.start() - 24) : match.start()]
            numeric_claim = _make_numeric_claim(match[0], [ParsedNumber(value, precision)], preceding_text, "")
            numeric_claims.append(replace(numeric_claim, start=match.start()))
    return numeric_claims


def _make_numeric_claim(
    text: str, parsed_numbers: list[ParsedNumber], preceding_text: str, following_text: str
) -> NumericClaim:
    if re.match(r"\s?(?:%|％|per ?cent)", following_text):
        parsed_numbers = [*parsed_numbers, *(ParsedNumber(value / 100, 0) for value, _ in parsed_numbers)]
    bound = (
        _BOUND_PATTERN.search(preceding_text) or re.match(r"\+|多|余|以上", following_text) or re.search("[多余]", text)
    )
    is_approximate = bound or _APPROXIMATION_PATTERN.search(preceding_text) or following_text.startswith("左右")
    rounded_ranges = []
    for value, precision in parsed_numbers:
        while is_approximate and 0 < precision * 10 <= value and round(value / precision) % 10 == 0:
            precision *= 10
        tolerance = min(precision if bound else precision / 2, value / 4)
        if precision < 1 and not bound:  # Decimal places state the rounding: 0.01 is 0.0142, and 0.000 is 1e-9.
            tolerance = precision / 2
        rounded_ranges.append((value - tolerance, value + tolerance))
    exact_ranges = tuple(
        (value * (1 - _RELATIVE_TOLERANCE), value * (1 + _RELATIVE_TOLERANCE)) for value, _ in parsed_numbers
    )
    return NumericClaim(text, exact_ranges, tuple(rounded_ranges))


def _iter_numerals(text: str) -> Iterator[tuple[re.Match[str], list[ParsedNumber]]]:
    matches = list(_NUMBER_PATTERN.finditer(text))
    has_decimal_point = bool(matches and _DECIMAL_POINT_HINT_PATTERN.search(text))
    for index, match in enumerate(matches):
        if match["mixed"]:
            yield match, [_parse_cjk_number(match["mixed"])]
            continue
        scales = _get_scales(match)
        next_match = matches[index + 1] if index + 1 < len(matches) else None
        if scales == [1] and next_match and _RANGE_SEPARATOR_PATTERN.fullmatch(text, match.end(), next_match.start()):
            scales = list({1, *_get_scales(next_match)})  # 3 to 5 million
        digits = match["digits"]
        if has_decimal_point and re.fullmatch(r"[1-9]\d{0,2},\d{3}", digits):
            digits = digits.replace(",", "")
        if text.endswith(tuple("$€£"), 0, match.start()):
            digits = digits.removesuffix(".00")  # A whole amount in the usual format of money, perhaps rounded.
        parsed_numbers = [
            ParsedNumber(value * scale, precision * scale)
            for value, precision in _parse_digits(digits)
            for scale in scales
        ]
        if len(match[0]) == 2 and (
            year := re.fullmatch(r"(\d\d)\d\d[-–/]", text[max(0, match.start() - 5) : match.start()])
        ):
            parsed_numbers.append(
                ParsedNumber(float(year[1] + match[0]), 0) if match[0].isdigit() else parsed_numbers[0]
            )  # 2019-20
        yield match, parsed_numbers


def _get_scales(match: re.Match[str]) -> list[float]:
    if match["mixed"]:
        return [_CJK_SCALES.get(match["mixed"][-1], 1)]
    if match["letter"] and not (match["power"] or match["raised_power"]):
        scale = _SCALE_LETTERS[match["letter"].casefold()]
        return [scale] if match.string.endswith(tuple("$€£"), 0, match.start()) else [1, scale]
    power = match["power"] or (match["raised_power"] or "0").translate(_SUPERSCRIPT_TABLE)
    return [_parse_scale_word(match["word"]) if match["word"] else 10.0 ** int(power)]


def _parse_scale_word(word: str) -> float:
    return next(scale for scale, words in _SCALE_WORDS.items() if re.fullmatch(words, word, re.IGNORECASE))


def _parse_digits(digits: str) -> list[ParsedNumber]:
    """Return each locale's interpretation of `digits`: "1.200" is 1200 in German and 1.2 in English."""
    if digits.isdigit():
        return [ParsedNumber(float(digits), 1)]
    digits = re.sub(r"[\s'’٬]", "", re.sub("[٫．]", ".", digits))
    parsed_numbers = set()
    for group_separator, decimal_separator in (",.", ".,"):
        if match := re.fullmatch(
            rf"(\d*|(?!0)\d{{1,3}}(?:,\d\d)*(?:[{group_separator}]\d{{3}})+)(?:[{decimal_separator}](\d+))?", digits
        ):
            integer_part = re.sub(r"\D", "", match[1])
            fraction = match[2] or ""
            # Interpreted with a decimal comma, 5,000 would match any 5.
            if not (
                len(fraction) == 3
                and integer_part.strip("0")
                and fraction.endswith("00" if decimal_separator == "." else "0")
            ):
                parsed_numbers.add(ParsedNumber(float(f"{integer_part}.{fraction}"), 10.0 ** -len(fraction)))
            elif decimal_separator == ".":
                parsed_numbers.add(ParsedNumber(float(f"{integer_part}.{fraction}"), 0))
    return sorted(parsed_numbers)


def _parse_spelled_number(words: str) -> float:
    total = group = 0.0
    for word in re.findall(r"\w+", words):
        if word in _NUMBER_WORDS:
            group += _NUMBER_WORDS[word]
        elif word == "half" and group:
            group += 0.5
        elif (scale := _WORD_SCALES.get(word, 0)) >= 1e3:
            total = total + (group or 1) * scale
            group = 0
        elif scale:
            group = (group or 1) * scale
    return (total + group) / (2 if words.startswith("half") else 1)


def _parse_cjk_number(text: str) -> ParsedNumber:
    total = group = number = 0.0
    precision = 1.0
    for token in re.findall(r"\d[\d,]*(?:\.\d+)?|\D", text):
        if (scale := _CJK_SCALES.get(token, 0)) >= 1e4:
            total = total + (group + number) * scale if total > scale or not total else (total + group + number) * scale
            group = 0
            number = 0
            precision = precision * scale
        elif scale:
            group = group + (number or 1) * scale
            number = 0
            precision = precision * scale
        elif token in _CJK_DIGITS:
            number = number * 10 + _CJK_DIGITS[token]
            precision = 1
        elif token[0].isdigit():
            number = float(token.replace(",", ""))
            precision = 10.0 ** -len(token.partition(".")[2])
    return ParsedNumber(total + group + number, precision)
