"""Refusals and warnings, which were written for programs, in the words of the pages."""

import re

from rxrule.http.pages.labels import CHOICES, FIELDS

_FIELD = re.compile(r"`(?:options\.)?([^`]+)`")
_SETTING = re.compile(r"\b([Ss])et `(\w+)` to `?(\w+)`?")
# Each is a pattern and what takes its place. They run in order, and may leave a `field` to be named.
_REWORDED = (
    (r', as in \{(".*?"): \[VALUE\]\}', r", keeping one value of \1"),
    (
        r"say what is possible under `columns`, as in \{.*?\}\}",
        "give its lowest and highest possible values under `columns`",
    ),
    (r", or set `allow_missing` to use the trial's mean", ""),
    (r"Leave out (`order`|`outcome_is`)", r"Correct \1"),
    (r"give it its `type`", "say whether it is a number or a category"),
    (r"set `independent`, and no `id`", "tick `independent` and leave `id` blank"),
    (r"set `(extrapolate|independent)`( to true)?", r"tick `\1`"),
    (r"set `censored` to \[\]", "tick `uncensored`"),
    (
        r"name the event with `event` and(.*)set `outcome_type` to `continuous` or `count`",
        rf"choose “{CHOICES['outcome_type']['event']}” and list\1tick `amounts` or choose "
        rf"“{CHOICES['outcome_type']['count']}”",
    ),
    (r"(set `outcome_type` to) `continuous`", r"\1 amount"),
    (r"([Ss]et) `propensity` to `estimate`", r"\1 `assignment` to estimate"),
    (
        r"give `propensity` as \{arm: number or column\}, or as `estimate`",
        "give `propensity` for each, as arm = chance",
    ),
    (r"Relabel them, or choose arms with `where`", "Leave out any other arm with `where`"),
    (r"(its|the) `limits`", r"\1 lowest and highest possible values"),
    (r"`limits` are \[low, high\], with the lower first", "the lowest possible value must be below the highest"),
    (r'give (it|the column) the (`type` `|type ")(number|category)[`"]', r"have it read as a \3"),
    (r"change its `type`", "change how it is read under `columns`"),
    (r"Input should be a valid number[^.]*", "write a plain number, such as 24.5"),
    (r"Input should be a valid integer[^.]*", "write a whole number"),
    (r"Input should\b", "it should"),
    (r"must be a finite number", "must be a number"),
    (r"Ask under a name that it was made for, or make another key with `.*?`", "Ask whoever runs this service"),
    (r" ?GET /\S+ [^.]*\.", ""),
    (r"under /(aliases|cds-bindings)", "under “Publishing”"),
    (r"(,? or)? raise (RXRULE_\w+)", r"\1 ask whoever runs this service to raise \2"),
)


def reworded(text: str) -> str:
    for pattern, words in _REWORDED:
        text = re.sub(pattern, words, text)
    return _FIELD.sub(lambda name: f"“{FIELDS.get(name[1], name[1])}”", _SETTING.sub(_choice, text))


def fields_named(text: str) -> set[str]:
    return set(_FIELD.findall(text))


def _choice(setting: re.Match[str]) -> str:
    initial, field, value = setting.groups()
    if value not in CHOICES.get(field, ()):
        return setting[0]
    return f"{'C' if initial == 'S' else 'c'}hoose “{CHOICES[field][value]}” under `{field}`"
