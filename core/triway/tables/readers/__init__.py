"""One `Reader` for each file format, which produces a `Grid` of raw cells."""

from triway.tables.readers.delimited import DelimitedReader
from triway.tables.readers.html_tables import HtmlReader
from triway.tables.readers.ods import OdsReader
from triway.tables.readers.xls import XlsReader
from triway.tables.readers.xlsb import XlsbReader
from triway.tables.readers.xlsx import XlsxReader
from triway.tables.readers.xml2003 import Xml2003Reader

TEXT_READERS = (HtmlReader, DelimitedReader)
READERS = (OdsReader, XlsbReader, XlsxReader, XlsReader, Xml2003Reader, *TEXT_READERS)
"""The first reader that accepts a file reads it."""
