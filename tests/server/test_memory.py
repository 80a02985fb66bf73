from tests.server.scenarios import BlockedTasks


def test_memory_is_forgotten_once_and_its_run_is_named(service, model):
    BlockedTasks(model, ["Apples", "Pears"], [])
    run_id = service.wait_for_end(service.start_run())["id"]
    forgotten, kept = service.get("/v1/memory").json()
    assert service.delete(f"/v1/memory/{forgotten['id']}").json() == {"ids": [forgotten["id"]], "runs": [run_id]}
    assert service.get("/v1/memory", params={"query": forgotten["task"]}).json() == [kept]
    assert [service.delete(f"/v1/memory/{number}").status_code for number in (forgotten["id"], 10**30)] == [404, 404]
