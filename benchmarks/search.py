"""Search: how often the right film is first, and how long it takes among 60,000 titles.

The queries come from the real ml-latest-small. For the timing, its titles' halves are also joined at random.
"""

import random
import time
from collections import defaultdict

import click
import numpy as np

from benchmarks.real_data import data_folder
from recsys_spark.lookup.search import TitleIndex
from tests.lookup.queries import queries, read_films, spoken

N_TITLES, PER_RULE = 60_000, 100


@click.command(help=__doc__)
@click.option("--seed", default=1)
@click.option("--misses", is_flag=True, help="Print them.")
def main(seed: int, misses: bool) -> None:
    for edition in ("2018", "2016"):
        films = read_films(data_folder() / f"ml-latest-small-{edition}")
        titles, right = films.title.tolist(), defaultdict(list)
        index = TitleIndex(titles, films.year.to_numpy(), films["count"].to_numpy())
        asked = list(queries(titles, seed, PER_RULE))
        for rule, query, name in asked:
            first = [titles[position] for position in index.search(query, 1)]
            right[rule].append([spoken(title) for title in first] == [name])
            if misses and not right[rule][-1]:
                print(f"  {query!r} for {name!r} gives {first}")
        shares = "; ".join(f"{rule} {np.mean(hits):.0%}" for rule, hits in right.items())
        print(f"{edition}: {np.mean(sum(right.values(), [])):.1%} of {len(asked)} queries. {shares}")  # noqa: RUF017

    chance, n_more = random.Random(seed), N_TITLES - len(titles)
    pairs = ([chance.choice(titles).split() for _ in range(2)] for _ in range(n_more))
    titles += [" ".join(first[: len(first) // 2] + second[len(second) // 2 - 1 :]) for first, second in pairs]
    index = TitleIndex(titles, *(np.pad(films[name].to_numpy(), (0, n_more)) for name in ("year", "count")))
    index.warm()
    taken = []
    for _, query, _ in asked:
        for length in (1, 3, len(query) // 2, len(query)):
            started = time.perf_counter()
            index.search(query[:length], 8)
            taken.append(1000 * (time.perf_counter() - started))
    median, p99 = np.quantile(taken, [0.5, 0.99])
    print(f"As typed, among {N_TITLES:,} titles: median {median:.2f} ms, p99 {p99:.1f} ms")


if __name__ == "__main__":
    main()
