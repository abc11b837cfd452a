"""The tables. A file at version N has had the first N migrations; never edit a released one."""

_FIRST = """
CREATE TABLE projects (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    root TEXT NOT NULL UNIQUE,
    settings TEXT NOT NULL,
    umask INTEGER NOT NULL,
    running INTEGER NOT NULL,
    notified_seq INTEGER NOT NULL
);

CREATE TABLE workers (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    name TEXT NOT NULL,
    settings TEXT NOT NULL,
    duty TEXT NOT NULL,
    paused INTEGER NOT NULL,
    lead_id INTEGER,
    color TEXT,
    model TEXT,
    chatter TEXT NOT NULL,
    terminal TEXT,
    headless_duty TEXT NOT NULL,
    takeover TEXT,
    state TEXT NOT NULL,
    note TEXT,
    since INTEGER NOT NULL,
    last_activity INTEGER NOT NULL,
    resumes_at INTEGER,
    session_id TEXT,
    task_id INTEGER,
    failed_task_id INTEGER,
    retry_at INTEGER NOT NULL,
    unanswered INTEGER NOT NULL,
    broken INTEGER NOT NULL,
    cost_usd REAL NOT NULL,
    UNIQUE (project_id, name)
);

CREATE TABLE tasks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    queue TEXT NOT NULL,
    name TEXT,
    identity TEXT,
    spec TEXT,
    priority INTEGER NOT NULL,
    "check" TEXT,
    base TEXT,
    checked_out TEXT,
    cron TEXT,
    created_at INTEGER NOT NULL,
    state TEXT NOT NULL,
    blockers INTEGER NOT NULL,
    not_before INTEGER,
    held TEXT,
    position REAL,
    worker TEXT,
    stopping TEXT,
    session_id TEXT,
    needs_turn INTEGER NOT NULL,
    interruption TEXT,
    attempts INTEGER NOT NULL,
    setbacks INTEGER NOT NULL,
    outages INTEGER NOT NULL,
    outage_since INTEGER NOT NULL,
    rounds INTEGER NOT NULL,
    returns INTEGER NOT NULL,
    job_faults INTEGER NOT NULL,
    announced INTEGER NOT NULL,
    check_passed INTEGER,
    cost_usd REAL NOT NULL,
    cost_complete INTEGER NOT NULL,
    team_cost_usd REAL NOT NULL,
    budget_base_usd REAL NOT NULL,
    started_at INTEGER,
    finished_at INTEGER,
    repository TEXT,
    has_worktree INTEGER NOT NULL,
    merge TEXT,
    landing TEXT,
    url TEXT,
    line TEXT,
    place INTEGER NOT NULL,
    cleanup TEXT,
    cleanup_problem TEXT,
    -- The long ones come last, so that reading the others need not pass over them.
    workspace TEXT,
    error TEXT,
    text TEXT NOT NULL,
    feedback TEXT,
    answers TEXT,
    allowed_calls TEXT NOT NULL,
    check_output TEXT,
    result TEXT
);
CREATE INDEX tasks_of_project ON tasks (project_id);
CREATE INDEX tasks_of_queue ON tasks (project_id, queue);
CREATE INDEX tasks_queued ON tasks (project_id, queue, priority DESC, coalesce(position, id))
    WHERE state = 'queued';
CREATE INDEX tasks_ready ON tasks (project_id, queue, priority DESC, coalesce(position, id))
    WHERE state = 'queued' AND blockers = 0 AND not_before IS NULL AND held IS NULL
        AND line IS NULL;
CREATE INDEX tasks_scheduled ON tasks (not_before)
    WHERE state = 'queued' AND not_before IS NOT NULL;
CREATE INDEX tasks_held ON tasks (project_id, queue)
    WHERE state = 'queued' AND held IS NOT NULL;
CREATE INDEX tasks_in_line ON tasks (line, place) WHERE line IS NOT NULL;
CREATE INDEX tasks_running ON tasks (project_id) WHERE state = 'running';
CREATE INDEX tasks_done ON tasks (project_id, worker, finished_at) WHERE state = 'done';
CREATE INDEX tasks_failed ON tasks (project_id, queue) WHERE state = 'failed';
CREATE INDEX tasks_with_worktree ON tasks (project_id) WHERE has_worktree = 1;
CREATE INDEX tasks_by_cost ON tasks (project_id, cost_usd) WHERE cost_usd > 0;
CREATE INDEX tasks_named ON tasks (project_id, name) WHERE name IS NOT NULL;
CREATE UNIQUE INDEX tasks_configured ON tasks (project_id, identity) WHERE identity IS NOT NULL;

-- An inherited edge leads to unlanded work that a prerequisite built on.
CREATE TABLE dependencies (
    task_id INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    prerequisite_id INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    inherited INTEGER NOT NULL,
    crosses_projects INTEGER NOT NULL,
    PRIMARY KEY (task_id, prerequisite_id)
) WITHOUT ROWID;
CREATE INDEX dependents ON dependencies (prerequisite_id);
CREATE INDEX dependencies_across ON dependencies (task_id) WHERE crosses_projects = 1;

-- Kept by triggers, so that a status costs the same however long the queues are. The owner is
-- the queue while a task waits in it, and otherwise the worker that took it.
CREATE TABLE task_counts (
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    owner TEXT NOT NULL,
    state TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (project_id, owner, state)
) WITHOUT ROWID;
CREATE TRIGGER count_new_task AFTER INSERT ON tasks BEGIN
    INSERT INTO task_counts VALUES (new.project_id, new.queue, new.state, 1)
        ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER count_changed_task AFTER UPDATE OF state, worker, queue ON tasks BEGIN
    UPDATE task_counts SET count = count - 1
        WHERE project_id = old.project_id AND state = old.state
        AND owner = iif(old.state = 'queued', old.queue, coalesce(old.worker, old.queue));
    INSERT INTO task_counts VALUES (
        new.project_id,
        iif(new.state = 'queued', new.queue, coalesce(new.worker, new.queue)),
        new.state,
        1
    ) ON CONFLICT DO UPDATE SET count = count + 1;
END;

CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    token TEXT NOT NULL,
    task_id INTEGER NOT NULL UNIQUE REFERENCES tasks,
    kind TEXT NOT NULL
);

CREATE TABLE attempts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    task_id INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    worker_id INTEGER NOT NULL,
    route TEXT NOT NULL,
    billed INTEGER NOT NULL,
    model TEXT,
    delivered INTEGER NOT NULL,
    begun INTEGER NOT NULL,
    in_terminal INTEGER NOT NULL,
    nonce TEXT,
    asked TEXT NOT NULL,
    answered INTEGER NOT NULL,
    outcome TEXT,
    error TEXT,
    worked_seconds REAL NOT NULL,
    cost_usd REAL NOT NULL,
    cost_complete INTEGER NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cache_read_tokens INTEGER NOT NULL,
    cache_write_tokens INTEGER NOT NULL,
    started_at INTEGER NOT NULL,
    finished_at INTEGER
);
CREATE INDEX attempts_of_task ON attempts (task_id);
CREATE INDEX attempts_of_worker ON attempts (worker_id);
CREATE UNIQUE INDEX attempts_open ON attempts (worker_id) WHERE finished_at IS NULL;

CREATE TABLE notes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    task_id INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    text TEXT NOT NULL,
    uuid TEXT
);
CREATE INDEX notes_of_task ON notes (task_id);

CREATE TABLE launches (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    token TEXT NOT NULL,
    worker_id INTEGER NOT NULL UNIQUE REFERENCES workers,
    signature TEXT NOT NULL,
    "offset" INTEGER NOT NULL,
    session_id TEXT,
    used INTEGER NOT NULL,
    wants_auto INTEGER NOT NULL,
    metered INTEGER NOT NULL,
    totals TEXT NOT NULL,
    ready INTEGER NOT NULL,
    ending INTEGER NOT NULL,
    awaited TEXT NOT NULL,
    clearing INTEGER NOT NULL,
    remark TEXT
);

CREATE TABLE inputs (
    id INTEGER PRIMARY KEY,
    launch_id INTEGER NOT NULL REFERENCES launches ON DELETE CASCADE,
    name TEXT NOT NULL,
    line TEXT NOT NULL
);
CREATE INDEX inputs_of_launch ON inputs (launch_id, name);

CREATE TABLE inbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    worker_id INTEGER,
    task_id INTEGER,
    kind TEXT NOT NULL,
    reference TEXT,
    parked INTEGER NOT NULL,
    notified INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    summary TEXT NOT NULL,
    actions TEXT NOT NULL,
    detail TEXT NOT NULL
);
CREATE INDEX inbox_of_worker ON inbox (worker_id, kind);
CREATE INDEX inbox_of_project ON inbox (project_id);
CREATE INDEX inbox_of_task ON inbox (task_id);
CREATE INDEX inbox_by_reference ON inbox (reference);

CREATE TABLE rules (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    text TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    UNIQUE (project_id, text)
);

CREATE TABLE holds (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    account TEXT NOT NULL UNIQUE,
    outcome TEXT NOT NULL,
    reason TEXT NOT NULL,
    until INTEGER NOT NULL,
    probes INTEGER NOT NULL,
    probing INTEGER NOT NULL
);

CREATE TABLE spending (
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    day TEXT NOT NULL,
    worker_id INTEGER NOT NULL,
    model TEXT NOT NULL,
    billed_usd REAL NOT NULL,
    plan_usd REAL NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cache_read_tokens INTEGER NOT NULL,
    cache_write_tokens INTEGER NOT NULL,
    complete INTEGER NOT NULL,
    PRIMARY KEY (project_id, day, worker_id, model)
) WITHOUT ROWID;

-- What had been billed on that day when the user granted a daily budget anew.
-- Worker 0 stands for the whole project.
CREATE TABLE grants (
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    worker_id INTEGER NOT NULL,
    day TEXT NOT NULL,
    base_usd REAL NOT NULL,
    PRIMARY KEY (project_id, worker_id)
) WITHOUT ROWID;

CREATE TABLE events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    time INTEGER NOT NULL,
    kind TEXT NOT NULL,
    project_id INTEGER NOT NULL,
    worker TEXT,
    task_id INTEGER,
    summary TEXT NOT NULL
);
CREATE INDEX events_of_project ON events (project_id);
CREATE INDEX events_of_worker ON events (project_id, worker);
CREATE INDEX events_of_task ON events (task_id) WHERE task_id IS NOT NULL;

CREATE TABLE replies (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    time INTEGER NOT NULL,
    command TEXT NOT NULL,
    result TEXT NOT NULL
);
CREATE INDEX replies_by_age ON replies (time);
"""

_CLUSTER = """
ALTER TABLE projects ADD COLUMN membership TEXT;
ALTER TABLE attempts ADD COLUMN parting TEXT;
ALTER TABLE tasks ADD COLUMN errand TEXT;
ALTER TABLE tasks ADD COLUMN owes_report INTEGER NOT NULL DEFAULT 0;
CREATE INDEX tasks_of_hub ON tasks (project_id, queue) WHERE owes_report = 1;

CREATE TABLE peers (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    name TEXT NOT NULL,
    identity TEXT NOT NULL,
    sent INTEGER NOT NULL,
    confirmed INTEGER NOT NULL,
    received INTEGER NOT NULL,
    slots INTEGER NOT NULL,
    draining INTEGER NOT NULL,
    is_lost INTEGER NOT NULL,
    offers TEXT NOT NULL,
    partial TEXT NOT NULL,
    UNIQUE (project_id, name)
);

-- A packet stays until its peer has stored it, so that NATS may lose anything.
CREATE TABLE outbox (
    peer_id INTEGER NOT NULL REFERENCES peers ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (peer_id, seq)
);
"""

MIGRATIONS = [_FIRST, _CLUSTER]
