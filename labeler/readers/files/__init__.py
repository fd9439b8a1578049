"""From bytes to records: compression, encodings, JSON, spreadsheets, Parquet and archives.

Every reader here yields (location, record), where the location is what an error message would name.
"""
