"""Free text: the terms that are learned, and those that are never stored."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from tests.core.classifier.synthetic_data import PHRASES, make_clinic, make_notes

from triway import ShadowedBallClassifier
from triway.schema.text_types import has_person_names, is_free_text
from triway.tables import normalize_text
from triway.triage.predictor.notes import extract_terms, hash_terms

IS_ILL = np.arange(300) % 3 == 0


def fit_notes(texts, outcomes=IS_ILL, method="committee", **options):
    return ShadowedBallClassifier(method).fit(pd.DataFrame({"x": texts}), outcomes, **options)


def has_any_term(model, text):
    [vocabulary] = model.predictor_.features.vocabularies
    return np.isin(hash_terms(extract_terms(text)), vocabulary.hashes).any()


@pytest.mark.parametrize("script", PHRASES)
def test_notes_in_any_script_are_learned_and_explained(script):
    model, new_table = fit_notes(make_notes(IS_ILL, script)), pd.DataFrame({"x": make_notes(IS_ILL, script, seed=1)})
    assert roc_auc_score(IS_ILL, model.predict_proba(new_table)[:, 1]) > 0.83
    assert np.array_equal(model.predict_proba(new_table), model.predict_proba(new_table.map(normalize_text)))
    assert not model.unseen_values(new_table).any(axis=None)
    positive, _, neutral, separator = (options.split("|")[0] for options in PHRASES[script])
    text = separator.join([neutral, positive])
    spans_for, spans_against = (
        model.predictor_.explain(pd.DataFrame({"x": [text]}), label).words["x"] for label in (1, 0)
    )
    strongest = max(spans_for, key=lambda span: span.weight)
    assert strongest.weight > 0
    assert text[strongest.start : strongest.stop] in positive
    assert [span.weight for span in spans_against] == [-span.weight for span in spans_for]


@pytest.mark.parametrize("method", ["committee", "published"])
def test_notes_join_other_columns_with_blanks_and_three_outcomes_and_are_stored(method):
    table, outcomes = make_clinic(300)
    outcomes = np.where(IS_ILL, "urgent", outcomes)
    table["note"] = pd.Series(make_notes(IS_ILL)).mask(np.arange(300) % 20 == 1)
    model = ShadowedBallClassifier(method).fit(table, outcomes)
    assert np.mean((model.predict(table) == "urgent") == IS_ILL) > 0.75
    table.loc[:3, "note"] = ["", "…", "\ud7ff <b>", None]
    expected = model.predict_proba(table)
    assert np.array_equal(ShadowedBallClassifier.from_arrays(model.to_arrays()).predict_proba(table), expected)
    assert np.array_equal(np.vstack([model.predict_proba(table[row : row + 1]) for row in range(8)]), expected[:8])
    assert model.explain(table[3:4]).words == {"note": []}


def test_uninformative_notes_do_not_change_predictions():
    table, outcomes = make_clinic(300)
    noisy = table.assign(note=make_notes(IS_ILL))
    with_notes, without_notes = (ShadowedBallClassifier().fit(features, outcomes) for features in (noisy, table))
    assert not with_notes.predictor_.features.vocabularies
    assert np.array_equal(with_notes.predict_proba(noisy), without_notes.predict_proba(table))


def test_held_out_results_are_no_better_than_new_ones():
    def make_padded_notes(seed):  # Adds enough random tokens to overfit the training rows.
        filler = np.random.default_rng(seed).integers(0, 600, (300, 20))
        return [
            " ".join([note, *map(str, row * 10 + 1)]).replace(" ", " x")
            for note, row in zip(make_notes(IS_ILL, seed=seed), filler, strict=True)
        ]

    model = fit_notes(make_padded_notes(0))
    test_auc = roc_auc_score(IS_ILL, model.predict_proba(pd.DataFrame({"x": make_padded_notes(1)}))[:, 1])
    assert 0.75 < roc_auc_score(IS_ILL, model.held_out_.probabilities[:, 1]) < test_auc + 0.05


@pytest.mark.parametrize(
    ("script", "template", "name", "column"),
    [
        ("English", "{}, seen with Okafor", "okafor", None),
        ("English", "Okafor came. {}", "okafor", None),
        ("English", "{}, re OKAFOR", "okafor", None),
        ("English", "{}, per dr okafor", "okafor", None),
        ("English", "{}, okafor@example.org", "okafor", None),
        ("English", "{}, ring 020 7946 0000", "7946", None),
        ("English", "{}, okafor agrees", "okafor", "Ada Okafor"),
        ("German", "{}, laut Frau Krause", "krause", None),
        ("Chinese", "{}因为欧阳娜娜同意", "欧阳娜娜", "欧阳娜娜"),
        ("Chinese", "{}小王同意", "王", "王伟"),
        ("Chinese", "{}由王医生转诊", "王", None),
        ("Thai", "{}สมชายมา", "สมชาย", "สมชาย ใจดี"),
    ],
)
def test_a_predictive_personal_name_is_not_stored(script, template, name, column):
    notes = make_notes(IS_ILL, script)
    texts = [template.format(note) if is_ill else note for note, is_ill in zip(notes, IS_ILL, strict=True)]
    model = fit_notes(texts, names=column and pd.Series(np.where(IS_ILL, column, "")))
    [vocabulary] = model.predictor_.features.vocabularies
    # Single Thai letters and bigrams also occur in ordinary words, so only trigrams are checked.
    name_terms = [term for term in extract_terms(name) if script != "Thai" or term.count(" ") == 2]
    assert not np.isin(hash_terms(name_terms), vocabulary.hashes).any()


def test_a_word_is_kept_only_from_five_patients_and_never_as_text():
    groups = np.arange(300) // 3
    texts = [
        f"{note}{', kuru' * (group < 4)}{', gout' * (group < 5)}"
        for note, group in zip(make_notes(IS_ILL), groups.tolist(), strict=True)
    ]
    model = fit_notes(texts, groups=groups)
    assert has_any_term(model, "gout")
    assert not has_any_term(model, "kuru")
    assert not any(word in array.tobytes() for array in model.to_arrays().values() for word in (b"gout", b"jaund"))


@pytest.mark.parametrize(
    ("header", "cell", "expected_type"),
    [
        ("A", "Pain in the {} knee since Monday", "note"),
        ("A", "PAIN IN THE {} KNEE SINCE MONDAY", "note"),
        ("Presenting complaint", "{} pain", "note"),
        ("A", "Ada K. {}", "name"),
        ("Full name", "maria de la {}", "name"),
        ("A", "{}@example.org", ""),
        ("A", "REF-2024-{}", ""),
        ("Address", "flat two, the old {} mill", ""),
    ],
)
def test_notes_are_distinguished_from_names_and_codes(header, cell, expected_type):
    cells = pd.Series([cell.format(f"{initial}{vowel}") for initial in "ABCDEFGH" for vowel in "aeiouy"], name=header)
    assert is_free_text(cells) == (expected_type == "note")
    assert has_person_names(cells) == (expected_type == "name")
    assert not is_free_text(cells[:5].repeat(20))
