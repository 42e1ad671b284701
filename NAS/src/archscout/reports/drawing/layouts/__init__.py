"""Ways to place a graph on the page. Each gives marks, at any origin."""
