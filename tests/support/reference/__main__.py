from support.reference import current_pages

for page, text in current_pages().items():
    page.write_text(text, encoding="utf-8")
