"""Named sets and users' files become stored examples, and examples become what a network takes.

`datasets.py` is the way in. It reads `named/` sets, or files through `readers/` and `images/`, and keeps their splits
in the cache's store. `text/` and `images/` make batches of them.
"""
