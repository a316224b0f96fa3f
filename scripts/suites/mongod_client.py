"""Queries mongod on loopback, and prints in the Test Anything Protocol whether each answer is right."""
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from pymongo import MongoClient  # type: ignore[import]

ORDERS = 2000
CLIENTS = 8
UPDATES = 200


def checks() -> Iterator[tuple[str, object, object]]:
    client = MongoClient("127.0.0.1", serverSelectionTimeoutMS=300_000)
    orders = client.shop.orders
    yield "client-address", client.admin.command("whatsmyuri")["you"].partition(":")[0], "127.0.0.1"

    orders.insert_many({"_id": number, "customer": number % 100, "amount": number} for number in range(ORDERS))
    yield "insert", orders.count_documents({}), ORDERS

    orders.create_index("customer")
    found = orders.find({"customer": 7}).hint("customer_1").sort("amount")
    yield "indexed-find", [order["amount"] for order in found], list(range(7, ORDERS, 100))

    groups = orders.aggregate([{"$group": {"_id": "$customer", "sum": {"$sum": "$amount"}}}, {"$sort": {"_id": 1}}])
    yield "aggregate", [group["sum"] for group in groups], [sum(range(first, ORDERS, 100)) for first in range(100)]

    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(orders.update_one, [{"_id": 0}] * UPDATES, [{"$inc": {"amount": 1}}] * UPDATES))
    yield "concurrent-updates", orders.find_one({"_id": 0})["amount"], UPDATES

    yield "delete", orders.delete_many({"customer": {"$lt": 50}}).deleted_count, ORDERS // 2


if __name__ == "__main__":
    for number, (name, answer, expected) in enumerate(checks(), 1):
        print(f"ok {number} {name}" if answer == expected else f"not ok {number} {name} # {answer}")
