"""End-to-end tests with a model whose server reports a small parameter count."""

import re
from pathlib import Path

import pytest
from PIL import Image

from babyagi import BabyAGI
from tests.fakes.web import make_article

NOT_FOUND_MESSAGE = "The answer was not found in the sources."
FILE_CONTENTS = {
    "mill.txt": "The Harrow mill was founded by Ida Marsh in 1871.",
    "marsh.txt": "Ida Marsh grew up in Tromso, the daughter of a pilot.",
    "canal.txt": "The Lode canal is 42 kilometres long.",
}


@pytest.fixture
def small_model(model, web):
    model.routes["/props"] = {"default_generation_settings": {"n_ctx": 8192}}
    model.routes["/v1/models"] = {"data": [{"meta": {"n_ctx_train": 8192, "n_params": 1_700_000_000}}]}
    return model


def make_task_list(*names):
    return {"tasks": list(names)}


def write_files(files):
    for name, text in files.items():
        Path(name).write_text(text, encoding="utf-8")
    return list(files)


def get_cited_uris(run):
    return [source["address"] for source in run.sources]


def test_each_part_of_a_question_gets_its_own_search_and_citation(small_model):
    first_question = "Who founded the Harrow mill?"
    second_question = "How long is the Lode canal?"
    small_model.script = [
        make_task_list(first_question, "The Harrow mill: who founded?", second_question),
        FILE_CONTENTS["mill.txt"],
        FILE_CONTENTS["canal.txt"],
    ]
    run = BabyAGI().run(
        "Who founded the Harrow mill, and how long is the Lode canal?", files=write_files(FILE_CONTENTS)
    )
    assert [task.name for task in run.tasks] == [first_question, second_question]
    assert run.report.startswith(
        f"## {first_question}\n\n{FILE_CONTENTS['mill.txt']} [1]\n\n## "
        f"{second_question}\n\n{FILE_CONTENTS['canal.txt']} [2]\n"
    )
    assert get_cited_uris(run) == ["file:mill.txt", "file:canal.txt"]
    assert len(small_model.requests) == 3
    assert not any(request.tools or "file:" in request.text for request in small_model.requests)


@pytest.mark.parametrize(
    "subquestions",
    [["Who started it all?"], ["Who founded it?", "Who built Petra?"], ["How long is the Nile?", "Who is Ida?"], [""]],
)
def test_lossy_plan_falls_back_to_objective(small_model, subquestions):
    small_model.script = [make_task_list(*subquestions), FILE_CONTENTS["mill.txt"]]
    run = BabyAGI().run("Who founded the Harrow mill?", files=write_files(FILE_CONTENTS))
    assert [task.name for task in run.tasks] == ["Who founded the Harrow mill?"]


def test_back_reference_query_includes_dependency_result(small_model, web):
    web.pages |= {
        "/mill": make_article("Mill", FILE_CONTENTS["mill.txt"]),
        "/ida": make_article("Life", FILE_CONTENTS["marsh.txt"]),
    }
    web.results |= {"Harrow mill": ["/mill"], "Ida Marsh": ["/ida"]}
    plan = make_task_list("Who founded the Harrow mill?", "Where did that founder grow up?")
    small_model.script = [plan, FILE_CONTENTS["mill.txt"], "Ida Marsh grew up in Tromso."]
    run = BabyAGI().run("Where did the founder of the Harrow mill grow up?")
    assert run.tasks[1].after == [1]
    assert "Tromso. [2]" in run.report
    assert get_cited_uris(run) == [f"{web.url}/mill", f"{web.url}/ida"]


def test_pronoun_with_local_antecedent_adds_no_dependency(small_model):
    first_question = "How long is the Lode canal?"
    second_question = "When did Ida Marsh found her mill?"
    small_model.script = [
        make_task_list(first_question, second_question),
        FILE_CONTENTS["canal.txt"],
        FILE_CONTENTS["mill.txt"],
    ]
    assert [
        task.after
        for task in BabyAGI().run(f"{first_question} {second_question}", files=write_files(FILE_CONTENTS)).tasks
    ] == [[], []]


@pytest.mark.parametrize("second_question", ["Canal locks are each a part of what?", "How was it cut in each year?"])
def test_each_without_list_antecedent_makes_one_request(small_model, second_question):
    first_question = "Who founded the Harrow mill?"
    locks_text = "Canal locks are each a part of the Lode, cut by hand each year."
    small_model.script = [make_task_list(first_question, second_question), FILE_CONTENTS["mill.txt"], locks_text]
    run = BabyAGI().run(
        f"{first_question} {second_question}", files=write_files({**FILE_CONTENTS, "locks.txt": locks_text})
    )
    assert f"## {second_question}\n\n{locks_text} [2]" in run.report
    assert len(small_model.requests) == 3


def test_compared_items_are_researched_separately(small_model, web):
    ranking_text = "The best pumps are the Aero and the Duo."
    facts = {"Aero": "It costs $6,400.", "Duo": "It costs $4,900."}
    web.pages |= {"/best": make_article("Best", ranking_text)} | {
        f"/{name}": make_article(name, text) for name, text in facts.items()
    }
    web.results |= {"Which": ["/best"], "cost": ["/Aero", "/Duo"]}
    plan = make_task_list("Which are the best pumps?", "What does each cost?", "How loud are they?")
    small_model.script = [
        plan,
        ranking_text,
        make_task_list("Aero", "Duo", "Lumo 4a"),
        "The Aero costs $6,400.",
        "The Duo costs $4,900.",
    ]
    run = BabyAGI().run("Compare two heat pumps")
    assert "### Aero\n\nThe Aero costs $6,400. [2]\n\n### Duo\n\nThe Duo costs $4,900. [3]" in run.report
    fact_presence = [[text in request.last_text for text in facts.values()] for request in small_model.requests[3:]]
    assert fact_presence == [[True, False], [False, True]]
    assert "How loud" in small_model.requests[-1].last_text


@pytest.mark.parametrize(
    "reply",
    [
        "The text does not say who founded it.",
        "The Harrow mill was founded by Napoleon Bonaparte.",
        "Ida Marsh grew up in Tromso, the daughter of a pilot, near Lode canal, 42 kilometres long.",
    ],
)
def test_ungrounded_answer_is_not_reported(small_model, reply):
    small_model.script = [make_task_list("Who?")]
    small_model.responder = lambda request: reply
    run = BabyAGI().run(
        "Who founded the Harrow mill?", files=write_files({"all.txt": " ".join(FILE_CONTENTS.values())})
    )
    assert run.report.startswith(f"{NOT_FOUND_MESSAGE}\n")


def test_refusal_retries_with_next_passages(small_model):
    filler_paragraphs = [
        f"Harrow mill record {index}. " + f"Flour was weighed on day {index} at the Harrow mill. " * 12
        for index in range(6)
    ]
    small_model.script = [make_task_list("When?"), "The text does not say.", "Flour was weighed at the Harrow mill."]
    run = BabyAGI().run(
        "What was weighed at the Harrow mill?", files=write_files({"log.txt": "\n\n".join(filler_paragraphs)})
    )
    first_passages, second_passages = (
        {text for text in filler_paragraphs if text.strip() in request.last_text}
        for request in small_model.requests[1:]
    )
    assert first_passages and second_passages and not first_passages & second_passages
    assert run.report.startswith("Flour was weighed at the Harrow mill. [1]")


@pytest.mark.parametrize("source_kind", ["file", "page"])
def test_summary_reads_each_part_once_in_order(small_model, web, source_kind):
    paragraphs = [
        f"Entry {index}. " + f"The keeper logged storm number {index} that night. " * 10 for index in range(12)
    ]
    web.pages["/log"] = make_article("Log", *paragraphs)
    files = write_files({"keeper diary.txt": "\n\n".join(paragraphs), "canal.txt": FILE_CONTENTS["canal.txt"]})
    small_model.responder = lambda request: f"Note {len(small_model.requests)} stands here."
    run = BabyAGI().run(f"Summarise {'the keeper diary' if source_kind == 'file' else f'{web.url}/log'}", files=files)
    entry_indexes = [
        index for request in small_model.requests for index in range(12) if f"Entry {index}." in request.last_text
    ]
    assert entry_indexes == list(range(12)) and len(small_model.requests) > 2
    assert run.report.startswith("Note 1 stands here.\n\nNote 2 stands here.\n\nNote 3")
    assert not any("Lode" in request.text for request in small_model.requests)


def test_writing_is_done_by_sections_without_searching_or_repeating(small_model, web):
    small_model.script = [
        make_task_list("What we sell", "Opening"),
        "What we sell: Rye bread.",
        "Open in May. Bake. Bake. Bake.",
    ]
    run = BabyAGI().run("Write a launch plan for my bakery")
    assert run.report.startswith("## What we sell\n\nRye bread.\n\n## Opening\n\nOpen in May. Bake.\n")
    assert all("my bakery" in request.last_text for request in small_model.requests)
    assert not web.searches


def test_report_request_triggers_search(small_model, web):
    small_model.script = [make_task_list("What is the Lode canal?"), FILE_CONTENTS["canal.txt"]]
    web.pages["/canal"] = make_article("Canal", FILE_CONTENTS["canal.txt"])
    web.results["canal"] = ["/canal"]
    assert get_cited_uris(BabyAGI().run("Write a short report on the Lode canal")) == [f"{web.url}/canal"]


def test_url_in_objective_replaces_search(small_model, web):
    web.pages["/canal"] = make_article("Canal", FILE_CONTENTS["canal.txt"])
    small_model.script = [make_task_list("How long?"), FILE_CONTENTS["canal.txt"]]
    assert get_cited_uris(BabyAGI().run(f"How long is the canal at {web.url}/canal ?")) == [f"{web.url}/canal"]
    assert not web.searches


def test_follow_up_uses_previous_answer_and_reports_only_new_results(small_model):
    small_model.script = [
        make_task_list("Who?"),
        FILE_CONTENTS["mill.txt"],
        "She grew up in Tromso.",
        "Marsh, of Tromso.",
    ]
    agent = BabyAGI(files=write_files(FILE_CONTENTS))
    agent.run("Who founded the Harrow mill?")
    run = agent.tell("Where did she grow up?")
    assert run.report.startswith("She grew up in Tromso. [1]\n") and "founded" not in run.report
    assert get_cited_uris(run) == ["file:marsh.txt"]
    assert agent.tell("Make it shorter").report.startswith("Marsh, of Tromso.")
    assert "She grew up in Tromso." in small_model.requests[-1].last_text


@pytest.mark.parametrize(
    ("final_reply", "report"),
    [(FILE_CONTENTS["mill.txt"], f"{FILE_CONTENTS['mill.txt']} [1]\n"), ("I cannot.", NOT_FOUND_MESSAGE)],
)
def test_failed_subquestions_retry_objective_once(small_model, final_reply, report):
    objective = "Who founded the Harrow mill?"
    subquestions = ["Who is Harrow?", "Who founded a mill?"]
    small_model.script = [make_task_list(*subquestions)]
    small_model.responder = lambda request: final_reply if objective in request.last_text else "I cannot."
    run = BabyAGI().run(objective, files=write_files(FILE_CONTENTS))
    assert [task.name for task in run.tasks] == [*subquestions, objective]
    assert run.report.startswith(report)
    assert sum(bool(request.schema) for request in small_model.requests) == 1


def test_small_model_detected_by_name_works_without_schema_support(model):
    model.script = ["Sure! The question is about a mill.", FILE_CONTENTS["mill.txt"]]
    run = BabyAGI("SmolLM2-1.7B-Instruct").run("Who founded the Harrow mill?", files=write_files(FILE_CONTENTS))
    assert run.report.startswith(f"{FILE_CONTENTS['mill.txt']} [1]\n")
    assert "A small model wrote this (SmolLM2-1.7B-Instruct)" in run.report


def test_ungrounded_superlative_is_replaced_by_source_sentence(small_model):
    text = "The Duo is the best pump for flats. It costs $4,900 installed."
    reply = "The Duo is the best for flats. It is the most expensive, costing $4,900 installed."
    small_model.script = [make_task_list("What is the Duo?"), reply]
    run = BabyAGI().run("Research the Duo", files=write_files({"duo.txt": text}))
    assert run.report.startswith("The Duo is the best for flats. [1] It costs $4,900 installed. [1]\n")


@pytest.mark.parametrize("objective", ["What colour is the door?", "Summarise the photo"])
@pytest.mark.parametrize("has_vision", [True, False])
def test_image_requires_vision_model(small_model, objective, has_vision):
    small_model.routes["/props"]["modalities"] = {"vision": has_vision}
    small_model.responder = lambda request: (
        "It is bright green." if "data:image/png" in str(request.body) else "No idea."
    )
    Image.new("RGB", (8, 8)).save("photo.png")
    run = BabyAGI().run(objective, files=["photo.png"])
    assert ("It is bright green." if has_vision else "cannot see images") in run.report


@pytest.mark.parametrize(
    ("text", "answer", "expected_text"),
    [
        ("Ida founded the mill in May 1902.", "It was on 2 May 1902.", "Ida founded the mill in May 1902."),
        ("Ida came. She founded the mill in 1902.", "In spring 1902.", "Ida came. She founded the mill in 1902."),
        ("Ida Marsh founded the mill in 1902.", "Ida founded the mill in 1902.", "Ida founded the mill in 1902."),
        ("Mill founded: 1902", "The year was 1902.", "The year was 1902."),
    ],
)
def test_ungrounded_detail_is_replaced_by_source_sentence(small_model, text, answer, expected_text):
    small_model.script = [make_task_list("When was the mill founded?"), answer]
    report = BabyAGI().run("When was the mill founded?", files=write_files({"mill.txt": text})).report
    assert re.sub(r" \[1\]", "", report).startswith(f"{expected_text}\n")
