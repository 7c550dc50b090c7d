"""Rules in a spreadsheet, one to a row, under a header in English or Chinese."""

import logging
import re
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from mser_ocr.compliance.loaders.cells import Cell, Sheet, read_csv_sheets, read_workbook_sheets
from mser_ocr.compliance.loaders.values import normalise_name, parse_cell
from mser_ocr.errors import InputError
from mser_ocr.text import is_total_row

log = logging.getLogger(__name__)

_HEADINGS = {
    "id": "编号 规则编号",
    "terms": "term word words keyword keywords 词 词语 词汇 词条",
    "patterns": "pattern regex 正则 正则表达式",
    "category": "类别 分类 违规类型",
    "level": "级别 等级",
    "severity": "risk risk_level 风险等级 风险级别 风险 严重程度",
    "enabled": "status active 状态 启用 是否启用 启用状态 规则状态",
    "basis": "legal_basis 依据 法律依据",
    "advice": "建议 整改建议 修改建议",
    "exceptions": "exception 例外 白名单",
    "near": "邻近词",
    "near_distance": "邻近距离",
    "product_categories": "product_category 商品类目 适用类目 适用品类 适用行业",
    "except_product_categories": "except_product_category 排除类目",
    "effective_from": "生效日期 生效时间 开始日期",
    "effective_until": "截止日期 截止时间 失效日期 有效期至",
    "examples": "example 示例 正例",
    "counterexamples": "counterexample 反例",
}
_FIELDS = {name: field for field, names in _HEADINGS.items() for name in [field, *names.split()]}
_TERM_HEADING = re.compile(
    r"(违禁|禁用|敏感|关键|极限|违规|禁止|屏蔽|限用|慎用)(词语|词汇|字词|字|用语|词)"
    r"|(prohibited|banned|forbidden)_(word|term)s?"
)
_HEADING_NOTE = re.compile(r"_?\(.*\)$|^\*|[*:]$")
_NOTES_TITLE = re.compile(r"说明|备注|须知|目录|封面|记录|日志|notes?\b|read_?me|change|about")
_SENTENCE = re.compile(r"[^|、,，;；/\n]{12}|。")
_MAX_TITLE_ROWS = 20


class RuleRow(NamedTuple):
    location: str
    fields: dict[str, Any]  # not yet validated


def read_csv_rows(path: Path) -> list[RuleRow]:
    # The delimiter is the one that gives the header the most known columns.
    sheet = max(read_csv_sheets(path), key=lambda sheet: _count_fields(_find_header(sheet)[1]))
    return list(_iter_rule_rows(sheet, path.stem))


def read_workbook_rows(path: Path) -> list[RuleRow]:
    sheets = [
        sheet
        for sheet in read_workbook_sheets(path)
        if _find_header(sheet)[1] or not _is_notes_sheet(sheet)
    ]
    return [row for sheet in sheets for row in _iter_rule_rows(sheet, path.stem)]


def _is_notes_sheet(sheet: Sheet) -> bool:
    """Whether a sheet with no header can be skipped without losing a term."""
    if sheet.is_hidden or _NOTES_TITLE.search(normalise_name(sheet.title)):
        return True
    return all(_SENTENCE.search(cell.text) for row in sheet.rows for cell in row if cell.text)


def _get_field(heading: Cell) -> str | None:
    name = _HEADING_NOTE.sub("", normalise_name(heading.text))
    return "terms" if _TERM_HEADING.fullmatch(name) else _FIELDS.get(name)


def _count_fields(row: list[Cell]) -> int:
    return len({_get_field(cell) for cell in row} - {None})


def _find_header(sheet: Sheet) -> tuple[int, list[Cell]]:
    """The header's row number and cells. Title rows can precede it."""
    candidates = [
        (number, row)
        for number, row in enumerate(sheet.rows[:_MAX_TITLE_ROWS], 1)
        if any(_get_field(cell) in ("terms", "patterns") for cell in row)
    ]
    return max(candidates, key=lambda candidate: _count_fields(candidate[1]), default=(0, []))


def _map_columns(header: list[Cell]) -> list[str | None]:
    headings: dict[str, Cell] = {}
    for heading in header:
        if field := _get_field(heading):
            if headings.setdefault(field, heading) != heading:
                raise InputError(f"{heading.location}: column {heading.text!r} is repeated")
        # Unknown columns are ignored, but a misspelt heading would silently drop a condition.
        elif similar := get_close_matches(normalise_name(heading.text), _FIELDS, 1, cutoff=0.8):
            raise InputError(
                f"{heading.location}: column {heading.text!r} is unknown; is it {similar[0]!r}?"
            )
    return list(map(_get_field, header))


def _iter_rule_rows(sheet: Sheet, file_stem: str) -> Iterator[RuleRow]:
    header_number, header = _find_header(sheet)
    if not header:
        filled = (cell.location for row in sheet.rows for cell in row if cell.text)
        raise InputError(
            f"{next(filled, sheet.location)}: no header row with a column named term, pattern or "
            "违禁词; add one, or name a sheet of notes 说明 or Notes"
        )
    columns = _map_columns(header)
    headings = [cell.text for cell in header]
    for number, row in enumerate(sheet.rows[header_number:], header_number + 1):
        location, texts = f"{sheet.location}, row {number}", [cell.text for cell in row]
        if is_total_row(dict.fromkeys(texts)):
            log.warning("%s is skipped as a total; if it is a rule, give it a level", location)
        elif any(texts[len(columns) :]):
            raise InputError(f"{location}: more cells than the header has columns")
        elif texts != headings:
            cells = {
                (field, cell): None
                for field, cell in zip(columns, row, strict=False)
                if field and cell.text and cell not in header
            }
            if fields := _parse_row(list(cells), file_stem):
                yield RuleRow(location, fields)


def _parse_row(cells: list[tuple[str, Cell]], file_stem: str) -> dict[str, Any]:
    """Empty for a blank or disabled row."""
    fields: dict[str, Any] = {}
    # The status comes first, so that a disabled row's other cells need not be valid.
    for field, cell in sorted(cells, key=lambda item: item[0] != "enabled"):
        try:
            if cell.error:
                raise ValueError(cell.error)
            if cell.is_date and not field.startswith("effective"):
                raise ValueError("Excel stored this as a date; format it as text and type it again")
            if sum(cell == other for _, other in cells) > 1:
                raise ValueError("the cell is merged across columns that mean different things")
            parsed = parse_cell(field, cell.text)
            if not parsed.pop("enabled", True):
                return {}
            for name, value in parsed.items():
                # A merged heading gives one field several columns.
                if isinstance(value, list):
                    fields[name] = fields.get(name, []) + value
                elif fields.setdefault(name, value) != value:
                    raise ValueError(f"another cell of the row gives a different {name}")
        except ValueError as error:
            raise InputError(f"{cell.location}: {error}") from error
    texts = {field: cell.text for field, cell in reversed(cells)}
    return fields and {"id": f"{file_stem}:{texts.get('terms') or texts.get('patterns')}"} | fields
