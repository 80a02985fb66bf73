"""Plans with a small model. The model splits the objective, and code chooses each task's search and dependencies."""

from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from urllib.parse import unquote

from babyagi.chains.plan_schema import Plan, TaskProposal
from babyagi.chains.planning_input import PlanningInput
from babyagi.chains.small_model.few_shot import FewShotExamples, request_items
from babyagi.chains.small_model.heuristics import (
    EQUIVALENCE_THRESHOLD,
    NOT_FOUND_MESSAGE,
    compute_term_overlap,
    extract_proper_nouns,
    has_back_reference,
    has_plural_back_reference,
    is_full_read_request,
    is_question,
    is_writing_request,
)
from babyagi.citations import extract_cited_uris
from babyagi.documents import FILE_SCHEME
from babyagi.models.gateway import Gateway
from babyagi.tasks import Task
from babyagi.text import collapse_whitespace

# Prompt processing is slow, so each objective type gets only its own examples.
QUESTION_PROMPT = "Split the question into the simple questions that it asks. Keep its words."
QUESTION_EXAMPLES: FewShotExamples = {
    "How long is the Nile, and in 1897 Dracula was published by whom?": [
        "How long is the Nile?",
        "In 1897 Dracula was published by whom?",
    ],
    "What did Lewis and Clark map in 1805?": ["What did Lewis and Clark map in 1805?"],
    "Who is the mayor of the city that Mozart was born in?": [
        "Which city was Mozart born in?",
        "Who is the mayor of that city?",
    ],
    "Name the gas that plants take in, and who built Petra?": [
        "Name the gas that plants take in.",
        "Who built Petra?",
    ],
}
RESEARCH_PROMPT = "List the questions to look up for the request."
RESEARCH_EXAMPLES: FewShotExamples = {
    "Compare two budget phones": [
        "Which are two of the best budget phones?",
        "What are the price, strengths and weaknesses of each?",
    ],
    "Compare Oslo and Rome on rent": ["How high is rent in Oslo?", "How high is rent in Rome?"],
    "Find the height of Mount Fuji": ["What is the height of Mount Fuji?"],
    "Research remote work": ["What are the benefits of remote work?", "What are the drawbacks of remote work?"],
}
WRITING_PROMPT = "List the sections of the text that is asked for. A short text has one."
WRITING_EXAMPLES: FewShotExamples = {
    "Write a training plan for a marathon": ["Goals", "Weekly schedule", "Food and rest", "Race day"],
    "Write a thank-you note to my aunt": ["Note"],
}
MIN_RETAINED_TERM_RATIO = 0.7  # The fraction of a question's terms that its subquestions must retain.


async def create_plan(gateway: Gateway, planning_input: PlanningInput) -> Plan:
    objective = collapse_whitespace(planning_input.goal.question or planning_input.goal.objective)
    if not planning_input.is_first_plan:  # Every subquestion failed, so retry with the original objective.
        return Plan([TaskProposal(objective, search_query=objective)])
    if is_full_read_request(objective) and (
        read_tasks := _build_read_tasks(objective, planning_input.file_part_counts)
    ):
        return Plan(read_tasks)
    previous_task_ids = [task.id for task in planning_input.older_tasks] if planning_input.goal.question else []
    if is_writing_request(objective) or (previous_task_ids and is_full_read_request(objective)):
        if previous_task_ids:
            return Plan([TaskProposal(objective, dependency_ids=previous_task_ids)])
        sections = await request_items(gateway, "plan", WRITING_PROMPT, WRITING_EXAMPLES, objective)
        names = sections if len(sections) > 1 else [objective]
        return Plan(
            [
                TaskProposal(name, search_query=f"{name} {objective}" if planning_input.file_listing else "")
                for name in names
            ]
        )
    if previous_task_ids and (
        has_back_reference(objective, planning_input.goal.objective) or not extract_proper_nouns(objective)
    ):
        return Plan(
            [TaskProposal(objective, search_query=objective, dependency_ids=[min(previous_task_ids)])]
        )  # The first task found the subject.
    return Plan(_link_dependencies(await _split_into_questions(gateway, objective), planning_input.next_task_id))


def is_every_result_empty(tasks: Sequence[Task]) -> bool:
    """Return whether every result is NOT_FOUND_MESSAGE. Only then is a small model asked to plan again."""
    return {task.result for task in tasks} == {NOT_FOUND_MESSAGE}


def _link_dependencies(questions: list[str], first_task_id: int) -> list[TaskProposal]:
    """Make a question with a back-reference depend on the last one without. Merge consecutive per-item questions."""
    tasks: list[TaskProposal] = []
    antecedent_task_id = first_task_id
    for question in questions:
        if not (tasks and has_back_reference(question, " ".join(task.name for task in tasks))):
            antecedent_task_id = first_task_id + len(tasks)
            tasks.append(TaskProposal(question, search_query=question))
        elif (
            tasks[-1].dependency_ids
            and has_plural_back_reference(tasks[-1].name)
            and has_plural_back_reference(question)
        ):
            tasks[-1].name += f" {question}"
        else:
            tasks.append(TaskProposal(question, search_query=question, dependency_ids=[antecedent_task_id]))
    return tasks


async def _split_into_questions(gateway: Gateway, objective: str) -> list[str]:
    if not is_question(objective):
        return await request_items(gateway, "plan", RESEARCH_PROMPT, RESEARCH_EXAMPLES, objective) or [objective]
    subquestions = await request_items(gateway, "plan", QUESTION_PROMPT, QUESTION_EXAMPLES, objective)
    subquestions = [
        subquestion
        for subquestion in subquestions
        if compute_term_overlap(subquestion, objective) > 0 or has_back_reference(subquestion, objective)
    ]
    # Prefer the original objective to a paraphrase, and to subquestions that lose its terms.
    return (
        subquestions
        if len(subquestions) > 1 and compute_term_overlap(objective, " ".join(subquestions)) >= MIN_RETAINED_TERM_RATIO
        else [objective]
    )


def _build_read_tasks(objective: str, part_counts: Mapping[str, int]) -> list[TaskProposal]:
    """Return tasks that read the URLs in `objective`, else the files that it names, else every file."""
    if page_urls := [uri for uri in extract_cited_uris(objective) if not uri.startswith(FILE_SCHEME)]:
        return [TaskProposal(f"Read {uri}", read_uri=uri) for uri in page_urls]
    names = {uri: unquote(uri.removeprefix(FILE_SCHEME)) for uri in part_counts}
    mentioned_uris = [
        uri
        for uri, name in names.items()
        if compute_term_overlap(PurePosixPath(name).stem, objective) >= EQUIVALENCE_THRESHOLD
    ]
    return [
        TaskProposal(f"Read {names[uri]}, part {part_number}", read_uri=f"{uri} part {part_number}")
        for uri in mentioned_uris or part_counts
        for part_number in range(1, part_counts[uri] + 1)
    ]
