// Encodes small records as JSON in Buffers of their own, and decodes them again.
const kept = new Array(20000);
let total = 0;
for (let i = 0; i < 400000; i++) {
    const text = JSON.stringify({ id: i, name: `name-${i}`, tags: [i % 7, i % 11] });
    const buffer = Buffer.alloc(text.length + 64);
    const length = buffer.write(text);
    kept[i % kept.length] = buffer;
    total += JSON.parse(buffer.toString("latin1", 0, length)).id;
}
console.log(total);
