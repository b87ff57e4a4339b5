"""Tables as text for a terminal, Markdown, LaTeX or a spreadsheet."""
