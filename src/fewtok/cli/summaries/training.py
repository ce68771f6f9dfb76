"""What `fewtok train` prints for people."""

from typing import TYPE_CHECKING, Any

from fewtok.cli.output import amount_read, certified_fields, runtime_fields, stage_fields

if TYPE_CHECKING:
    from fewtok.tokenizer import Tokenizer


def summary_fields(tokenizer: "Tokenizer", result: dict[str, Any]) -> list[tuple[str, str]]:
    from fewtok.training.convex import Stop
    from fewtok.training.figures import RARE

    size = f"{result['vocab_size']:,} ids"
    if rare := result["rare_tokens"]:
        size += f"; {rare:,} {'is' if rare == 1 else 'are'} used fewer than {RARE} times"
    fields = [("Corpus", amount_read(result, result["domain"])), ("Vocabulary", size)]
    if result["memory"]:
        fields.append(("Memory", f"not all fitted at once; --memory {result['memory']} replays this run"))
    if left_out := result["left_out"]:
        said = "{distinct:,} pieces seen at most {times:,} times ({occurrences:,} occurrences) have no prices"
        fields.append(("Left out", said.format(**left_out) + ", which widens the gap"))
    fields += _quality_fields(tokenizer, result)
    if result["stop"]:
        fields += certified_fields(result)
        if result["constraints"]:
            fields.append(("Bound is for", f"learned tokens {result['constraints']}"))
        stopped = f"because {Stop(result['stop']).reason}"
        if aims := tokenizer.manifest["options"].keys() & {"balance", "robust"}:
            stopped += f" in the run for the bound; the gap above includes what --{min(aims)} costs"
        elif result["stop"] == "time-limit":
            stopped += f"; --max-passes {result['passes']} replays this run"
        fields.append(("Stopped", stopped))
    else:
        fields.append(("Tokens", f"{result['tokens']:,}"))
    fields += stage_fields(result["stages"])
    if stops := result.get("stage_stops"):
        fields.append(
            ("Stopped", "; ".join(f"{name} because {Stop(stop).reason}" for name, stop in stops.items()))
        )
    if result["balance"]:
        from fewtok.training.wording import balance_verdict

        fields.append(("Balance", balance_verdict(result["balance"])))
    if result["bpe_tokens"]:
        gap = "" if result["bpe_gap_percent"] is None else ", gap {bpe_gap_percent:.3f}%".format(**result)
        fields.append(("BPE", f"{result['bpe_tokens']:,} tokens{gap}"))
    if held_out := result["holdout"]:
        from fewtok.training.wording import held_out_verdict

        fields.append(("Held out", amount_read(held_out, result["domain"])))
        fields.append(("", held_out_verdict(held_out, tokenizer.alphabet.unit)))
    fields.append(("Saved to", "{output}, after {seconds:.1f} s".format(**result)))
    fields += [("Report", result["report"])] if result["report"] else []
    return fields + runtime_fields(tokenizer.runtimes())


def _quality_fields(tokenizer: "Tokenizer", result: dict[str, Any]) -> list[tuple[str, str]]:
    if result["alpha"] is None:
        return []
    manifest = tokenizer.manifest
    said = [f"alpha {result['alpha']:g}"]
    said += [f"association {name}"] if (name := manifest["options"].get("association")) else []
    encodings = manifest["domain"].get("phred", ())
    said += ["Solexa scores" if name == "solexa" else f"Phred+{name}" for name in encodings]
    fields = [("Quality", ", ".join(said))]
    if result["objective"]:
        parts = (
            "{total:,.0f}: likelihood {likelihood:,.0f}, complexity {complexity:,.0f}, quality {quality:.4f}"
        )
        fields.append(("Objective", parts.format(**result["objective"])))
    return fields
