"""Regenerate the sample tables: `python tools/make_samples.py`."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer

from triway_resources import SAMPLE_DIRECTORY

GIVEN_NAMES = "Amal Bea Chen Dara Emil Farah Goran Hana Ivo Jun Kofi Lena Mateo Noor Olga Priya Rui Sana Tomás Uma"
FAMILY_NAMES = "Alder Birch Cedar Elm Fir Hazel Larch Linden Maple Oak Pine Rowan Spruce Willow Yew"
FULL_NAMES = [f"{given} {family}" for given in GIVEN_NAMES.split() for family in FAMILY_NAMES.split()]
SUBJECTS = "Soil Tides Bees Sleep Bridges Dialects Glaciers Vaccines Libraries Peat Orchards Harbours"
APPLICANT_COUNT = 180


def write_sample(name, frame, **options):
    frame.to_csv(SAMPLE_DIRECTORY / f"{name}.csv", index=False, lineterminator="\n", **options)


def write_applicants():
    rng = np.random.default_rng(7)
    ability = rng.normal(size=APPLICANT_COUNT)

    def draw_scores(mean, spread, high):
        return np.clip(mean + spread * (0.75 * ability + 0.66 * rng.normal(size=APPLICANT_COUNT)), 0, high)

    def draw_round_scores():
        return {
            "Written test": draw_scores(62, 13, 100).round().astype(int),
            "Work sample": (draw_scores(6.2, 1.4, 10) * 2).round() / 2,
            "Interview": draw_scores(13, 2.8, 20).round().astype(int),
        }

    ids = {"Applicant ID": [f"A{number:03}" for number in range(1, APPLICANT_COUNT + 1)]}
    columns = {
        "Name": rng.choice(FULL_NAMES, APPLICANT_COUNT, replace=False),
        "Gender": rng.choice(["Woman", "Man", ""], APPLICANT_COUNT, p=[0.48, 0.47, 0.05]),
        "Age group": rng.choice(["Under 40", "40 or over"], APPLICANT_COUNT, p=[0.65, 0.35]),
        "Years of experience": (5 + 1.2 * ability + 3 * rng.normal(size=APPLICANT_COUNT)).clip(0).round().astype(int),
        "Reference": pd.cut(
            draw_scores(0, 1, 9) + rng.normal(size=APPLICANT_COUNT),
            [-9, -1, 0, 1, 99],
            labels=["Poor", "Fair", "Good", "Excellent"],
        ),
    }
    write_sample("made-up applicants", pd.DataFrame(ids | columns | draw_round_scores()))
    for number in (2, 3):
        write_sample(f"made-up scores for round {number}", pd.DataFrame(ids | draw_round_scores()))


def write_proposals(proposal_count=60):
    """Write the made-up proposals and their reviews, in which Reviewer C scores low."""
    rng = np.random.default_rng(11)
    suffixes = "in winter", "at scale", "revisited", "by hand", "over time"
    titles = [f"{subject} {suffix}" for subject in SUBJECTS.split() for suffix in suffixes]
    ids = np.array([f"G{number:02}" for number in range(1, proposal_count + 1)])
    columns = {
        "Proposal ID": ids,
        "Title": rng.permutation(titles),
        "Applicant": rng.choice(FULL_NAMES, proposal_count, replace=False),
        "Amount requested": rng.integers(6, 30, proposal_count) * 5000,
        "Early career": rng.choice(["Yes", "No"], proposal_count, p=[0.2, 0.8]),
    }
    write_sample("made-up proposals", pd.DataFrame(columns))
    merit = rng.normal(6, 1.3, (proposal_count, 1)) + rng.normal(0, 0.5, (proposal_count, 3))
    leniency = np.array([0.3, 0, -2.2, 0.6, 0, 0.2])
    comments = np.array(["The plan is thin.", "Sound, but not new.", "A clear case, well made."])
    for number, review_count in ((1, 2), (2, 3)):
        proposal_indices = np.repeat(range(proposal_count), review_count)
        reviewer_indices = np.concatenate([rng.choice(6, review_count, replace=False) for _ in range(proposal_count)])
        noise = rng.normal(0, 0.7, (len(proposal_indices), 3))
        scores = (merit[proposal_indices] + leniency[reviewer_indices, None] + noise).round().clip(1, 10).astype(int)
        reviewers = [f"Reviewer {'ABCDEF'[index]}" for index in reviewer_indices]
        reviews = pd.DataFrame({"Proposal ID": ids[proposal_indices], "Reviewer": reviewers})
        reviews[["Quality", "Impact", "Feasibility"]] = scores
        reviews["Comments"] = comments[np.digitize(scores.mean(axis=1), [5, 7])]
        write_sample(f"made-up reviews for round {number}", reviews)


def write_biopsies():
    data = load_breast_cancer(as_frame=True)
    cases = data.data.rename(columns=str.capitalize).assign(Diagnosis=data.target.map({0: "Malignant", 1: "Benign"}))
    cases = cases.sample(frac=1, random_state=0)
    cases.insert(0, "Case ID", [f"B{number:03}" for number in range(1, len(cases) + 1)])
    first_month = cases[420:]
    write_sample("Wisconsin past cases", cases[:420])
    write_sample("Wisconsin new cases", first_month.drop(columns="Diagnosis"))
    second_month = first_month.sample(120, random_state=1)
    second_month[second_month.columns[1:-1]] *= np.random.default_rng(1).normal(1, 0.03, (120, 30))
    second_month["Case ID"] = [f"M{number:03}" for number in range(1, 121)]
    write_sample("made-up second month", second_month.drop(columns="Diagnosis"), float_format="%.4g")
    write_sample("Wisconsin outcomes", first_month[["Case ID", "Diagnosis"]])
    write_sample("made-up second month's outcomes", second_month[["Case ID", "Diagnosis"]])


write_applicants()
write_proposals()
write_biopsies()
