"""An ordinary NNI trial, for strategy_tuner.yml: a scikit-learn classifier of digits."""

import nni
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

MODELS = {"svm": SVC, "neighbours": KNeighborsClassifier}

parameters = nni.get_next_parameter()
options = dict(parameters["model"])
classifier = make_pipeline(PCA(parameters["components"]), MODELS[options.pop("_name")](**options))
nni.report_final_result(float(cross_val_score(classifier, *load_digits(return_X_y=True), cv=3).mean()))
