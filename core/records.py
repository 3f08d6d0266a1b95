"""The one reader of users' JSON: a document, a list, or one value on each line."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import TypeAdapter, ValidationError

from cotrial.errors import CotrialError
from cotrial.text import shortened

T = TypeVar("T")
_VALUE_START = re.compile(r"\S")
_JSON_START = re.compile(r'\s*(\[\s*[\[\]{]|\{\s*["}])')


class Located(NamedTuple):
    value: Any
    where: str  # The file and the line, for messages.


def is_json(text: str) -> bool:
    """Whether it starts as objects or lists of them do, and not as a title such as [Pilot]."""
    return bool(_JSON_START.match(text))


def json_records(path: Path, text: str) -> list[Located]:
    """The values of the text, one after another. A lone list stands for its items."""
    decoder, records = json.JSONDecoder(), []
    start, end, line = 0, 0, 1
    while found := _VALUE_START.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise CotrialError(
                f"{path}, line {error.lineno}: this is not valid JSON ({error.msg})."
            ) from None
        except (RecursionError, ValueError):
            raise CotrialError(f"{path}, line {line}: too deeply nested, or too long.") from None
        records.append(Located(value, f"{path}, line {line}"))
    if len(records) == 1 and isinstance(items := records[0].value, list):
        return [Located(item, f"{path}, item {number}") for number, item in enumerate(items, 1)]
    return records


def validated(adapter: TypeAdapter[T], record: Located) -> T:
    try:
        # Through JSON, since only there does pydantic refuse half of a surrogate pair.
        return adapter.validate_json(json.dumps(record.value))
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(shortened(str(part)) for part in first["loc"])
        raise CotrialError(f"{record.where}: {field and field + ': '}{first['msg']}.") from None
