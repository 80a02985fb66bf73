"""Checks and corrects a small model's answer against its source text."""

import re

from babyagi.chains.small_model.heuristics import (
    EQUIVALENCE_THRESHOLD,
    compute_term_overlap,
    extract_superlatives,
    find_new_words,
    is_refusal,
)
from babyagi.retrieval.tokenizer import split_sentences, split_sentences_with_spacing
from babyagi.tasks import normalize_task_name

MIN_GROUNDED_RATIO = 0.5  # The fraction of an answer's new terms that must occur in the source text.
MAX_SHORT_ANSWER_WORDS = 8  # A longer answer must share a term with the question.
SENTENCE_END_PATTERN = re.compile(r"""[.!。]["'”’)]*(?:\[[^\]]*\])*$""")
LEADING_PRONOUN_PATTERN = re.compile(r"(?:He|She|It|They|His|Her|Its|Their)\b")


def is_answer_grounded(answer: str, question: str, text: str) -> bool:
    """Return False if `answer` is a refusal, is off topic, or has under MIN_GROUNDED_RATIO of its terms in `text`."""
    added_words = find_new_words(answer, question)
    is_fabricated = added_words and compute_term_overlap(" ".join(added_words), f"{text} yes no") < MIN_GROUNDED_RATIO
    is_off_topic = len(added_words) > MAX_SHORT_ANSWER_WORDS and compute_term_overlap(question, answer) == 0
    return not (is_refusal(answer) or is_fabricated or is_off_topic)


def replace_ungrounded_sentences(answer: str, question: str, text: str) -> str:
    """Replace each sentence that adds terms to its closest sentence in `text` with that sentence."""
    source_sentences = split_sentences(text)

    def correct_sentence(sentence: str) -> str:
        added_words = " ".join(find_new_words(sentence, f"{question} yes no"))
        index = max(
            range(len(source_sentences)),
            key=lambda index: (
                compute_term_overlap(added_words, source_sentences[index])
                + compute_term_overlap(question, source_sentences[index])
            ),
        )
        closest_text = " ".join(
            source_sentences[max(index - bool(LEADING_PRONOUN_PATTERN.match(source_sentences[index])), 0) : index + 1]
        )
        # Substitute only prose: a table row or list item lacks context without its heading.
        return (
            _replace_sentence(sentence, closest_text)
            if find_new_words(added_words, closest_text) and SENTENCE_END_PATTERN.search(closest_text)
            else sentence
        )

    return remove_duplicate_sentences("".join(map(correct_sentence, split_sentences_with_spacing(answer))))


def replace_ungrounded_superlatives(answer: str, text: str) -> str:
    """Replace each sentence that has a superlative absent from `text` with its closest sentence in `text`."""

    def correct_sentence(sentence: str) -> str:
        if all(
            compute_term_overlap(superlative, text) >= EQUIVALENCE_THRESHOLD
            for superlative in extract_superlatives(sentence)
        ):
            return sentence
        return _replace_sentence(
            sentence,
            max(split_sentences(text), key=lambda source_sentence: compute_term_overlap(sentence, source_sentence)),
        )

    return remove_duplicate_sentences("".join(map(correct_sentence, split_sentences_with_spacing(answer))))


def _replace_sentence(sentence: str, replacement: str) -> str:
    return replacement + sentence[len(sentence.rstrip()) :]


def remove_duplicate_sentences(text: str) -> str:
    """Remove duplicate sentences. A small model can repeat one until it reaches max_tokens."""
    unique_sentences: dict[str, str] = {}
    for index, sentence in enumerate(split_sentences_with_spacing(text)):
        unique_sentences.setdefault(normalize_task_name(sentence) or str(index), sentence)
    return "".join(unique_sentences.values()).strip()
