"""The `head` assigner."""

from clust import Assigner, Assignment, Context, Features, InputError


class Head(Assigner):
    """Gives each item the likeliest cluster under the head that the stage before it trained."""

    reads_head = True
    takes_sample = True

    def fit_predict(self, features: Features, context: Context) -> Assignment:
        return self.predict(features, context)

    def predict(self, features: Features, context: Context) -> Assignment:
        if features.head is None:
            raise InputError("The stage before the assigner head trained no clustering head.")
        probabilities = features.head(features.values)
        return Assignment(probabilities.argmax(axis=1), probabilities.max(axis=1))
