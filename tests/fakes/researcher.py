"""A scripted model that researches fixture pages about towns, using only the content of each prompt."""

import re

from tests.fakes.web import make_article

FACT_PATTERN = re.compile(r"Town\w+ has \d+ bridges(?: and trades with Town\w+)?\.")


def extract_town_names(text):
    return list(dict.fromkeys(re.findall(r"\bTown[a-z]+\b", text)))


def publish_town_pages(web, *chains):
    """Serve one page per town, naming the next town in its chain. Return the objective and the expected facts."""
    facts = []
    for chain in chains:
        for town, partner in zip(chain, [*chain[1:], None], strict=True):
            facts.append(f"{town} has {len(facts) + 11} bridges" + (f" and trades with {partner}." if partner else "."))
            web.pages[f"/{town.lower()}"] = make_article(town, "The river freezes in some winters.", facts[-1])
            web.results[f"{town} "] = [f"/{town.lower()}"]
    return f"Count the bridges of {', '.join(chain[0] for chain in chains)} and of their partners", facts


def generate_town_names(town_count):
    return ["Town" + "".join(chr(97 + int(digit)) for digit in f"{number:03}") for number in range(town_count)]


def format_cited_facts(text, names):
    site_match = re.search(r"http://127\.0\.0\.1:\d+", text)
    facts = [fact for fact in dict.fromkeys(FACT_PATTERN.findall(text)) if fact.split()[0] in names]
    return "\n".join(f"- {fact} ({site_match[0]}/{fact.split()[0].lower()})" for fact in facts) or "Nothing was found."


def reply_as_researcher(request):
    text = request.text
    task_ids = [int(task_id) for task_id in re.findall(r"^(\d+)\. Look up", request.text, re.MULTILINE)]
    match request.role:
        case "plan":
            new_names = [name for name in extract_town_names(text) if not re.search(rf"Look up {name}\b", text)]
            tasks = [{"name": f"Look up {name}", "query": f"{name} bridges"} for name in new_names]
            return {"done": not tasks and "Under way" not in text, "tasks": tasks}
        case "order":
            return {"order": task_ids}
        case "outline":
            sections = [
                {"title": f"Part {offset // 5 + 1}", "ids": task_ids[offset : offset + 5]}
                for offset in range(0, len(task_ids), 5)
            ]
            return {"sections": sections, "summary": "The towns follow."}
        case "execute":
            return format_cited_facts(text, extract_town_names(request.task))
    return format_cited_facts(text, extract_town_names(text))
