"""Every fixed bound on size, nesting, count and rate. Those that a policy may set are `sealing.policy.Limits`."""

KB = 1024
MB = 1024 * KB

# RFC 8785 numbers are doubles, which hold integers exactly up to here.
MAX_NUMBER = 2**53 - 1
# Far deeper than any tool's output, and far from Python's recursion limit.
MAX_DEPTH = 64
# One REST or MCP request: room for a reported read of the largest default output, and its envelope.
MAX_REQUEST_BYTES = 2 * MB
# One case. An order with a thousand payments and a long e-mail thread is a fifth of this.
MAX_CASE_BYTES = 1 * MB
# One file of cases, which may have to be read whole.
MAX_FILE_BYTES = 256 * MB
# Lines of an export in which its header is looked for, past any title.
MAX_TITLE_LINES = 20
# A date and time in words, with its weekday and zone, is under fifty.
MAX_TIME_CHARS = 64
# One recorded conversation: several times a million tokens, with room for pictures.
MAX_TRANSCRIPT_CHARS = 20_000_000
# Each message is judged against all before it, so the work grows with the square of this.
MAX_TRANSCRIPT_MESSAGES = 5000
# One OTLP request, unpacked. An exporter sends 512 spans at once, and each may repeat its whole conversation.
MAX_TRACES_BYTES = 64 * MB
# The spans of models and tools in one trace.
MAX_TRACE_SPANS = 5000
# One bundle, which is checked in memory. A refund's is about 30 KB.
MAX_BUNDLE_BYTES = 256 * MB
# A key, a checkpoint, a list of handovers or a file of root certificates.
MAX_TRUST_FILE_BYTES = 1 * MB
# One policy.toml or .cedar file.
MAX_POLICY_BYTES = 1 * MB
# Operators in one Cedar rule. Cedar's parser overflows the stack on a deep tree.
MAX_RULE_OPERATORS = 200
# Voided actions of one case. A person should look at a case whose facts keep changing.
MAX_VOIDS = 3
# Payments of one case on Stripe. Each is a call to the provider, at every read and every recheck.
MAX_LIVE_PAYMENTS = 25
# Ids and references that are kept in an indexed column.
MAX_NAME_CHARS = 200
# As long as MCP lets a tool's name be.
MAX_TOOL_NAME_CHARS = 128
# The name of a notification's channel or webhook, which is part of a job's key.
MAX_CHANNEL_NAME_CHARS = 40
# An Idempotency-Key, as long as Stripe allows.
MAX_KEY_CHARS = 255
# A task, message, rationale, note or reply.
MAX_TEXT_CHARS = 100_000
MAX_URL_CHARS = 2000
# Many times the longest itemised reply. Sentences are compared with each other.
MAX_SENTENCES = 500
# Longer than any claim. It bounds the work of one pattern.
MAX_SENTENCE_CHARS = 600
# A reply's text outside English, which the encoder reads at about a second for each 3,000 characters.
MAX_ENCODED_CHARS = 10_000
# Searches for a sum that backs an amount, in one reply.
MAX_SEARCHES = 200
# Inferences put to a judge for one reply. Each costs a call, and any further one stays unchecked.
MAX_CONTESTED = 10
# One claim in a child's result or from an extractor, or a judge's reason.
MAX_CLAIM_CHARS = 2000
# Receipts cited, or gaps declared, by one proposal.
MAX_LISTED = 200
MAX_PLAN_STEPS = 8
# Children of children: each level is one more run to load for every check.
MAX_RUN_DEPTH = 8
# The runs whose histories one process keeps, and an estimate of the memory that they may take together.
MAX_CACHED_RUNS = 256
MAX_CACHED_HISTORY_BYTES = 128 * MB
# The actions of whose inputs one process keeps a hash, at about half a kilobyte each.
MAX_CACHED_INPUTS = 20_000
MAX_PAGE_SIZE = 200
# Below the 60 seconds at which proxies commonly drop a silent request.
MAX_WAIT_SECONDS = 55
# A worker's calls and jobs under way, in one process. Few for a tool, so that a backlog does not flood its provider.
MAX_WORK_PER_TOOL = 8
MAX_WORK_PER_WORKSPACE = 64  # on each queue
MAX_WORK_PER_PROCESS = 512
# An MCP answer may have one object or list for this many of the bytes that it may have: about 100,000 by default.
MCP_BYTES_PER_BRACKET = 50
# Reads that callers are waiting for, in one process. Each holds a thread and two sockets.
MAX_READS_PER_TOOL = 128
MAX_READS_PER_CALLER = 192
MAX_READS_PER_WORKSPACE = 256
# A caller's tokens together, with those of its runs, may make this many times the requests of one token.
TOKENS_WORTH_PER_CALLER = 3
# The signed-note specification asks verifiers to accept 16; Go's accepts 100.
MAX_NOTE_SIGNATURES = 100
# A file given as proof: room for a photo from a 50-megapixel phone.
MAX_PROOF_FILE_BYTES = 25 * MB
# The request that hands one in: the file in base64, in lines, and the rest of the proof.
MAX_PROOF_REQUEST_BYTES = 37 * MB
# A page fetched as proof, and the time that the whole fetch may take.
MAX_PROOF_PAGE_BYTES = 512 * KB
MAX_PROOF_FETCH_SECONDS = 10
# An agreement's brief is repeated in each of its receipts, and goes to every model.
MAX_BRIEF_CHARS = 10_000
# What a model is shown of a page or a text file: about ten thousand tokens, which every model can take.
MAX_EXCERPT_CHARS = 40_000
# Steps of one JSONLogic condition, which then ends within milliseconds.
MAX_OPERATIONS = 100_000
# The payees of one agreement, and each of its other lists.
MAX_AGREEMENT_ITEMS = 20
# Leaves that the public audit route recomputes for one request, and how many requests one address may make.
MAX_AUDIT_RANGE = 1000
AUDITS_PER_MINUTE = 10
# A witness's request or answer, or a timestamp with its chain of certificates.
MAX_CUSTODY_BYTES = 256 * KB
# Wrong passwords for one login from one address, and how long it is then locked out.
MAX_LOGIN_FAILURES = 5
LOCKOUT_MINUTES = 15
# How long a link from `login_link` can be used, and how long the login that it gives then lasts.
LOGIN_LINK_MINUTES = 10
LOGIN_BY_LINK_MINUTES = 60
# For each request to the identity provider, while a person waits.
OIDC_TIMEOUT_SECONDS = 10
# One person's passkeys, each of which is named to the browser whenever one must sign.
MAX_PASSKEYS = 10
