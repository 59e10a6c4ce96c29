"""Baseline classifiers with standard preprocessing. They refer the cases with the lowest confidence."""

import numpy as np
from lightgbm import LGBMClassifier
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from triway import ShadowedBallClassifier
from triway.triage.fitting.balls import BallTree, compute_ball_geometry
from triway.triage.predictor.kernels import LEAF, compute_squared_distances


class MarginSVC(SVC):
    """An SVC whose `predict_proba` is a softmax of the margin, valid only for ranking."""

    def predict_proba(self, X):
        margin = self.decision_function(X)
        return softmax(np.column_stack([0 * margin, margin]) if margin.ndim == 1 else margin, axis=1)


class NearestBall(ClassifierMixin, BaseEstimator):
    """GBKNN: split until the balls are pure, and take the class of the nearest surface. It ranks by margin."""

    def fit(self, X, y):
        points = X.astype(np.float32)
        tree = BallTree.fit(points, y, y.max() + 1, min_split_size=2)
        balls = np.flatnonzero(tree.children == LEAF)
        geometries = [compute_ball_geometry(points[tree.get_members(ball)]) for ball in balls]
        self.centers_ = np.array([center for center, _ in geometries])
        self.radii_ = np.array([distances.mean() for _, distances in geometries])
        self.labels_, self.classes_ = tree.counts[balls].argmax(axis=1), np.unique(y)
        return self

    def predict_proba(self, X):
        distances = np.sqrt(compute_squared_distances(X.astype(np.float32), self.centers_)) - self.radii_
        nearest = [distances[:, self.labels_ == label].min(axis=1, initial=np.inf) for label in self.classes_]
        return softmax(-np.column_stack(nearest).astype(float), axis=1)


def build_pipeline(*steps):
    numeric = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    preprocessor = make_column_transformer(
        (numeric, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return make_pipeline(preprocessor, *steps)


BASELINES = {
    "forest": lambda: build_pipeline(RandomForestClassifier(random_state=0)),
    "forest, leaves of 5": lambda: build_pipeline(RandomForestClassifier(min_samples_leaf=5, random_state=0)),
    "boosting": lambda: build_pipeline(HistGradientBoostingClassifier(random_state=0)),
    "LightGBM": lambda: build_pipeline(LGBMClassifier(random_state=0, n_jobs=1, verbose=-1)),
    "logistic": lambda: build_pipeline(LogisticRegression(max_iter=1000)),
    "SVM": lambda: build_pipeline(MarginSVC()),
    "decision tree": lambda: build_pipeline(DecisionTreeClassifier(random_state=0)),
    "naive Bayes": lambda: build_pipeline(GaussianNB()),
    "GBKNN": lambda: build_pipeline(MinMaxScaler(), NearestBall()),
    "published": lambda: ShadowedBallClassifier("published"),
}
METHODS = {"committee": ShadowedBallClassifier, **BASELINES}
MARGIN_METHODS = ["SVM", "GBKNN"]
