"""A scripted model for table jobs, which answers from the passages of each prompt, and pages for it to read."""

import re

from tests.fakes.web import make_article

COLUMNS = "Headquarters, Staff (number), ISO 27001 (yes/no)"
# By column name. The groups are fields of a cell.
FACT_PATTERNS = {
    "Headquarters": r"is based in (?P<value>\w+)",
    "Staff": r"employs (?P<value>[\d,]+) people",
    "ISO 27001": r"ISO 27001 certified: (?P<value>yes|no)",
    "Founded": r"was founded on (?P<value>[\d-]+)",
    "Revenue": r"had revenue of (?P<unit>[A-Z]{3}) (?P<value>[\d,.]*\d)(?: (?P<scale>million|billion))?",
    "Notice period": r"requires notice of (?P<value>\d+) (?P<unit>days|weeks|months)",
}


def publish_company(web, name, *facts, query=None):
    """Serve a page that states `facts` about `name`, as the hit of every query that contains `query`."""
    path = f"/page-{len(web.pages)}"
    web.pages[path] = make_article(name, *(f"{name} {fact}." for fact in facts))
    web.results.setdefault(query or f"{name} ", []).append(path)


def publish_suppliers(web, count):
    """Serve `count` companies with a value for each of COLUMNS, and return the expected records."""
    records = []
    for number in range(count):
        name = "Firm" + "".join(chr(97 + int(digit)) for digit in f"{number:04}")
        staff_count, is_certified = 100 + number, number % 2 == 0
        certification = f"is ISO 27001 certified: {'yes' if is_certified else 'no'}"
        publish_company(web, name, "is based in Oslo", f"employs {staff_count:,} people", certification)
        records.append({"Name": name, "Headquarters": "Oslo", "Staff": staff_count, "ISO 27001": is_certified})
    return records


def get_requested_columns(request):
    return re.findall(r"^\d+\. (.+?) \((?:text|number|yes or no|date)", request.text.split("Columns:\n")[-1], re.M)


def is_row_request(request):
    return (request.task or "").startswith("fill the row")


def list_row_requests(model):
    return list(filter(is_row_request, model.requests))


def answer_row(request):
    blocks = re.findall(r"^\[(S\d+)\](.*?)(?=^\[S\d+\]|\Z)", request.text, re.M | re.S)
    cells = [
        {"column": number, "sources": [label], **match.groupdict("")}
        for number, name in enumerate(get_requested_columns(request), 1)
        for label, text in blocks
        for pattern_name, pattern in FACT_PATTERNS.items()
        if pattern_name.casefold() == name.replace("_", " ").casefold()
        for match in re.finditer(pattern, text)
    ]
    return {"cells": cells}


def script_table(*, plan=None, update=None, rows=(), answer=answer_row, other=None):
    """Return a responder. `plan` and `update` answer the table planner, and `other` any request of the task loop."""

    def get_reply(request):
        fields = request.schema.get("properties", {})
        if is_row_request(request):
            return answer(request)
        if "removed_columns" in fields:
            return update or {}
        if "needs_summary" in fields:
            return {"columns": [], **(plan or {})}
        return {"rows": list(rows)} if list(fields) == ["rows"] else other(request)

    return get_reply
