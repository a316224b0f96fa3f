# Builds, groups, prints and parses records. Run with: jq -n -f groups.jq
[range(15000) | {id: ., name: "name-\(. * 7919 % 1009)", tags: [range(3) as $k | "tag\(. * $k % 97)"]}]
| group_by(.name)
| map({name: .[0].name, ids: map(.id), tags: (map(.tags[]) | unique)})
| tojson | fromjson | length
