# The tables of scripts/benchmark, from a list of `optimize --json` results.
def fixed(places): pow(10; places) as $scale | . * $scale | round / $scale;
def two_digits: fixed(1 - (log10 | floor)) | fixed(3);
def row: "| " + (map(tostring) | join(" | ")) + " |";
def gain: .speedup.value // 1;

# The cost model's speedup for the costliest launch, to stand beside a measurement.
def modelled:
  (.kernels[0] // {}) as $kernel
  | if $kernel.best and .speedup.source == "measured"
    then "\($kernel.estimate.estimated_us / .candidates[$kernel.best - 1].estimate.estimated_us | fixed(1))×" else "" end;

def times:
  .speedup as $s | [.name] + if $s then [
    ($s.original_us | fixed(1)),
    ($s.candidate_us | fixed(1)),
    if $s.likely then "about \($s.value | two_digits)× (\($s.likely | map(two_digits | tostring) | join(" to "))), estimated"
    else "\($s.value | fixed(2))× \($s.source)" end,
    modelled,
    if .peer_us and $s.source == "measured"
    then "\(100 * .peer_us / $s.candidate_us | round)% of \(.peer) (\(.peer_us) µs)" else "" end
  ] else ["", "", .outcome // "no verdict", "", ""] end + [.seconds] | row;

def counters:
  .kernels[0] as $kernel | select($kernel.best)
  | [$kernel.estimate, .candidates[$kernel.best - 1].estimate] as $both
  | [.name] + (["issued_instructions", "global_load_requests", "global_load_sectors", "shared_wavefronts_merged"]
    | map(. as $name | $both | map(.counters[$name] / 1e6 | fixed(1) | tostring) | join(" to "))) | row;

"On \(map(.speedup | select(.) | .device // "no GPU, for \(.gpu)") | unique | join(" and ")):\n",
"| work | original, µs | optimized, µs | speedup | its estimate | speed against a peer | search, s |",
"|---|--:|--:|--:|--:|--:|--:|",
(.[] | times),
"",
if $programs > 0 then
  "Geometric mean \(map(gain | log) | add / length | exp | fixed(1))× \(map(.speedup.source // empty) | unique | join(" and ")),"
  + " with 10× on \(map(select(gain >= 10)) | length) of \(length); unchanged programs count as 1×."
else
  "| the emulator's counters, in millions | warp instructions | load requests | load sectors | shared wavefronts |",
  "|---|--:|--:|--:|--:|",
  (.[] | counters)
end
