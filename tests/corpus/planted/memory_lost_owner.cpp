// An error path drops a document without deleting it. Its text is a thousand times its size, and would be freed with
// it.
// kind: leak
// function: open_document
// events: +leaks
#include "../corpus.h"
#include <string>

struct Document {
    std::string text;
};

NOINLINE static std::string read_text() {
    return std::string(50000, 'x');
}

NOINLINE static Document *open_document() {
    return new Document{read_text()};
}

int main() {
    for (int i = 0; i < 1000; i++) {
        Document *document = open_document();
        if (i % 5)
            delete document;
    }
}
