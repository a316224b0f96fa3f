// Indexes made-up documents in the standard containers, whose nodes and strings are each a small block.
#include <iostream>
#include <list>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

namespace {

struct document {
    std::vector<std::string> words;
    std::map<std::string, int> counts;
};

std::shared_ptr<document> write_document(std::minstd_rand &random) {
    auto result = std::make_shared<document>();
    for (int i = 0; i < 12; i++)
        result->words.push_back("a word of some length " + std::to_string(random() % 5000));
    for (const std::string &word : result->words)
        result->counts[word]++;
    return result;
}

size_t index_documents(std::minstd_rand &random) {
    std::list<std::shared_ptr<document>> documents;
    std::unordered_map<std::string, std::set<int>> index;
    for (int id = 0; id < 10000; id++) {
        documents.push_back(write_document(random));
        for (const auto &entry : documents.back()->counts)
            index[entry.first].insert(id);
    }
    return index.size();
}

} // namespace

int main(int argc, char **) {
    std::minstd_rand random(static_cast<unsigned>(argc));
    size_t total = 0;
    for (int turn = 0; turn < 2; turn++)
        total += index_documents(random);
    std::cout << total << '\n';
}
