#!/bin/sh
# The trainer on other tasks: the figures in docs/training.md.
#
#   sh benchmarks/other_tasks.sh DATA OUT [clothing] [sentiment] [emotion] [stars] [tweets]
#
# CHINESE and ENGLISH name the encoders. With EXPORT=no the models are only trained, which suits
# a GPU host; a later run finds them in OUT and exports them.
set -eu
data=$1 out=$2
shift 2
chinese=${CHINESE:-google-bert/bert-base-chinese}
english=${ENGLISH:-sentence-transformers/all-MiniLM-L6-v2}
mkdir -p "$out"

train() { python -m modstream_trainer "$@"; }

# task NAME FILE OPTIONS...: fit, then publish into a repository of its own.
task() {
    name=$1 file=$2
    shift 2
    echo "== $name"
    [ -d "$out/$name" ] || train fit "$file" --out "$out/$name" --no-cpu-graph "$@"
    [ "${EXPORT:-yes}" = no ] || train export "$out/$name" --repository "$out/$name-repo" --texts "$file"
}

# sample FILE COUNT: random rows of a CSV file, the same each time.
sample() {
    python - "$@" <<'PYTHON'
import csv, random, sys

header, *rows = csv.reader(open(sys.argv[1], encoding="utf-8-sig", newline=""))
csv.writer(sys.stdout).writerows([header, *random.Random(0).sample(rows, int(sys.argv[2]))])
PYTHON
}

for wanted in ${*:-clothing sentiment emotion stars tweets}; do
    case $wanted in
    clothing)
        sample "$data/reviews/clothing.csv" 3000 >"$out/clothing.csv"
        task clothing "$out/clothing.csv" --encoder "$chinese" --sensitive none --split 2250:500:250
        ;;
    sentiment | emotion)
        task "$wanted" "$data/cped/valid.csv" --encoder "$chinese" --sensitive none \
            --label-column "$wanted" --test "$data/cped/test.csv"
        ;;
    stars)
        task stars "$data/reviews/five-star.csv" --encoder "$chinese" --sensitive none
        ;;
    tweets)
        sample "$data/davidson/tweets.csv" 4000 >"$out/tweets.csv"
        task tweets "$out/tweets.csv" --encoder "$english" --sensitive 0 --sensitive 1
        ;;
    *)
        echo "no such task: $wanted" >&2
        exit 2
        ;;
    esac
done
