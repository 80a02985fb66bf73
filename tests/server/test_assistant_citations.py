from tests.fakes.researcher import publish_town_pages
from tests.server.http_helpers import ConversationClient, wrap_program


def test_assistant_answer_is_verified(service, model, web):
    _, facts = publish_town_pages(web, ["Towna"])
    model.script = [wrap_program('print(search("Towna bridges"))'), f"{facts[0]} [S1] It has 99 towers. [S1]"]
    [exchange] = ConversationClient(service).send_message("Tell me about Towna")["exchanges"]
    assert "[S1]" in model.requests[1].last_text
    assert exchange["answer"].startswith(f"{facts[0]} [1] It has 99 towers. [1] [not in source: 99]\n")
    assert f"{web.url}/towna" in exchange["html"]
    assert "<h2>Sources" not in exchange["cited_html"] and "Verification of 2 cited claims" in exchange["cited_html"]
    assert [claim["verdict"] for claim in exchange["claims"]] == ["supported", "unsupported"]
