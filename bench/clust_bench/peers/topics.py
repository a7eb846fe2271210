"""BERTopic with its defaults, from a CSV's column ``text`` to labels and keywords."""

import json
import sys

if __name__ == "__main__":
    import pandas as pd
    from bertopic import BERTopic

    texts = pd.read_csv(sys.argv[1], keep_default_na=False)["text"].tolist()
    model = BERTopic()
    topics, _ = model.fit_transform(texts)
    # Four keywords are what its own names hold.
    names = {t: ", ".join(word for word, _ in words[:4]) for t, words in model.get_topics().items()}
    print(json.dumps({"labels": list(map(int, topics)), "names": names}))
