from babyagi import BabyAGI
from tests.fakes.model import FakeReply
from tests.fakes.researcher import publish_town_pages
from tests.loop.reply_scripts import script_by_role


def test_writer_cannot_spend_the_verifiers_share(model, web):
    """At this price the writer's largest reply costs $0.60, which would leave too little for the verifier's $0.04."""
    objective, _ = publish_town_pages(web, ["Towna"], ["Townb"])
    draft = f"There are 11 bridges in Towna. ({web.url}/towna)"
    model.responder = script_by_role(write=lambda request: FakeReply(draft, usage=(1, request.max_output_tokens)))
    run = BabyAGI(budget=0.635, price="0.01,0.01,100").run(objective)
    assert [(claim.verdict, claim.verified_by) for claim in run.claims] == [("supported", "model")]
