from tests.fakes.table_worker import publish_suppliers, script_table


def test_a_table_job_takes_records_and_serves_its_partial_and_full_table(service_factory, model, web):
    model.responder = script_table()
    rows = [{"Vendor": record["Name"], "Note": "Preferred"} for record in publish_suppliers(web, 2)]
    service = service_factory()
    run_path = service.start_run("Review", rows=rows, columns=["Staff (number)"], max_tasks=1)
    assert service.wait_for_end(run_path)["status"] == "partial"
    assert [row[2]["status"] for row in service.get(f"{run_path}/table").json()["rows"]] == ["found", "pending"]
    assert service.post(f"{run_path}/resume", json={"max_tasks": 2}).is_success
    service.wait_for_run(run_path, lambda detail: detail["status"] == "finished")
    cells = {event["row"]: event["cells"] for _, event in service.stream_events(run_path) if "cells" in event}
    assert [cells[index]["Staff"]["value"] for index in range(2)] == [100, 101]
    assert "Firmaaab,Preferred,101" in service.get(f"{run_path}/report.csv").text


def test_rows_cannot_name_a_path_on_the_server(service_factory, model):
    response = service_factory().post("/v1/runs", json={"objective": "Review", "rows": "rows.csv", "columns": ["A"]})
    assert (response.status_code, model.requests) == (422, [])
