"""Tables, statistics, figures and the HTML page, all from stored results and without torch."""
