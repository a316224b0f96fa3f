ledger_sources = files('live.c', 'request.c', 'recover.c', 'scan.c', 'snapshot.c')
