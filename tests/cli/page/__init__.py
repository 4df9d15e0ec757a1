"""The page in a real browser, used as a person uses it. This is a package so that one browser serves it."""
