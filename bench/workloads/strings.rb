# Builds hashes of strings that are too long to lie in their objects.
total = 0
4.times do |turn|
  table = {}
  150_000.times { |i| table["the key of entry number #{i}"] = "v" * (40 + (i + turn) % 60) }
  total += table.size
end
puts total
