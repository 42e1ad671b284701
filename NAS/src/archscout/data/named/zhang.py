"""The eight CSV sets of Zhang, Zhao and LeCun (2015): a class counted from 1, then text fields, with no header."""

import csv
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from archscout.data.cache import data_folder
from archscout.data.downloads import Download, locate
from archscout.data.paths import is_file
from archscout.data.readers.delimited import allow_long_cells
from archscout.data.textfile import TextFile
from archscout.errors import UserError

PARTS = ("train", "test")


@dataclass(frozen=True)
class CsvSet:
    folder: str
    label_names: tuple[str, ...]
    text_fields: int
    rows: tuple[int, int]
    checksum: str
    algorithm: str = "sha256"
    line_break: str = "\\n"

    def locate_part(self, part: str) -> TextFile:
        name, archive_name = f"{part}.csv", f"{self.folder}.tgz"
        archive = Download(
            f"{self.folder}/{archive_name}", "https://s3.amazonaws.com/fast-ai-nlp", self.checksum, self.algorithm
        )
        try:
            path = locate(archive, f"{self.folder}/{name}", archive_name)
        except UserError as error:
            if sample := self._sample_of(part):
                hint = f"{sample} is only a sample. To use it, give its path in place of the set's name."
                raise UserError(f"{error}\n{hint}") from error
            raise
        return TextFile(path, name if path.name == archive_name else None)

    def read(self, part: str) -> Iterator[tuple[str, int]]:
        file = self.locate_part(part)
        label_of_field = {str(label + 1): label for label in range(len(self.label_names))}
        with closing(_rows_of(file)) as rows:
            for row, (label, *fields) in enumerate(rows, 1):
                if label not in label_of_field or len(fields) != self.text_fields:
                    raise UserError(
                        f"{file}, row {row}: expected {self.text_fields + 1} columns, the first a class from 1 to "
                        f"{len(self.label_names)}. Replace the file with a whole copy."
                    )
                text = "\n".join(filter(None, fields))
                yield text.replace('\\"', '"').replace(self.line_break, "\n"), label_of_field[label]

    def _sample_of(self, part: str) -> Path | None:
        if (folder := data_folder()) is None:
            return None
        samples = (folder / self.folder / name for name in (f"{part}_sample.csv", "sample.csv"))
        return next(filter(is_file, samples), None)


def _rows_of(file: TextFile) -> Generator[list[str], None, None]:
    allow_long_cells()
    with closing(file.numbered_lines()) as lines:
        try:
            yield from csv.reader(line for _, line in lines)
        except csv.Error as error:
            raise UserError(f"{file} is damaged ({error}). Replace the file with a whole copy.") from error


_POLARITIES = ("negative", "positive")
_STARS = ("1", "2", "3", "4", "5")

SETS = {
    "ag": CsvSet(
        "ag_news_csv",
        ("World", "Sports", "Business", "Sci/Tech"),
        text_fields=2,
        rows=(120_000, 7_600),
        checksum="2c2d85915f1ca34b29e754ce3b403c81",
        algorithm="md5",
        # Here a backslash alone breaks a line, and an n after it begins the next word: "social\network".
        line_break="\\",
    ),
    "sogou": CsvSet(
        "sogou_news_csv",
        ("sports", "finance", "entertainment", "automobile", "technology"),
        text_fields=2,
        rows=(450_000, 60_000),
        checksum="6b77fc935561d339b82aa552d7e31ea59eff492a494920579b3ce70604efb5c2",
    ),
    "dbpedia": CsvSet(
        "dbpedia_csv",
        (
            "Company", "EducationalInstitution", "Artist", "Athlete", "OfficeHolder", "MeanOfTransportation",
            "Building", "NaturalPlace", "Village", "Animal", "Plant", "Album", "Film", "WrittenWork",
        ),
        text_fields=2,
        rows=(560_000, 70_000),
        checksum="42db5221ddedddb673a4cabcc5f3a7d869714c878bcfe4ba94b29d14aa38e417",
    ),
    "yelp": CsvSet(
        "yelp_review_full_csv",
        _STARS,
        text_fields=1,
        rows=(650_000, 50_000),
        checksum="56006b0a17a370f1e366504b1f2c3e3754e4a3dda17d3e718a885c552869a559",
    ),
    "yelp-b": CsvSet(
        "yelp_review_polarity_csv",
        _POLARITIES,
        text_fields=1,
        rows=(560_000, 38_000),
        checksum="528f22e286cad085948acbc3bea7e58188416546b0e364d0ae4ca0ce666abe35",
    ),
    "yahoo": CsvSet(
        "yahoo_answers_csv",
        (
            "Society & Culture", "Science & Mathematics", "Health", "Education & Reference", "Computers & Internet",
            "Sports", "Business & Finance", "Entertainment & Music", "Family & Relationships", "Politics & Government",
        ),
        text_fields=3,
        rows=(1_400_000, 60_000),
        checksum="2d4277855faf8b35259009425fa8f7fe1888b5644b47165508942d000f4c96ae",
    ),
    "amazon": CsvSet(
        "amazon_review_full_csv",
        _STARS,
        text_fields=2,
        rows=(3_000_000, 650_000),
        checksum="289723722b64d337a40f809edd29d0f0",
        algorithm="md5",
    ),
    "amazon-b": CsvSet(
        "amazon_review_polarity_csv",
        _POLARITIES,
        text_fields=2,
        rows=(3_600_000, 400_000),
        checksum="d2a3ee7a214497a5d1b8eaed7c8d7ba2737de00ada3b0ec46243983efa100361",
    ),
}  # fmt: skip
