from pathlib import Path

from babyagi.export import FORMATS
from tests.loop.reply_scripts import DONE_PLAN, make_plan, script_by_role


def test_every_format_is_named_after_the_objective(service, model):
    model.responder = script_by_role(plan=[make_plan("A"), DONE_PLAN], execute="| Name |\n|---|\n| a |")
    service.wait_for_end(run := service.start_run("List the names as names.csv"))
    for name in FORMATS.keys() - {"bib"}:
        response = service.get(f"{run}/report.{name}", params={"number": 1})
        assert response.headers["Content-Disposition"].endswith(f"''names.{name}")
        assert response.headers["Content-Type"].startswith(FORMATS[name].media_type)
    assert service.get(f"{run}/report.csv").text == "Name\r\na\r\n"
    assert "cites no document" in service.get(f"{run}/report.bib").json()["detail"]
    assert service.get(f"{run}/report.pptx").status_code == 422
    assert not Path("names.csv").exists()
