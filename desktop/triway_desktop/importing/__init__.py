"""Import previews, which show how a spreadsheet was parsed before it is used."""
