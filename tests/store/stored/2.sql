BEGIN TRANSACTION;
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
, parting TEXT);
INSERT INTO "attempts" VALUES(1,1,1,'{"payer": "key $ANTHROPIC_API_KEY", "billed": true, "model": null, "account": "3fa0f4b62bce082209a0363ec9648b6f", "seal": "2d27e6ac7c769b63d43c4647d65d246f", "variable_names": ["ANTHROPIC_API_KEY", "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST"], "sources": ["$ANTHROPIC_API_KEY"], "force_login": false, "login_endpoint": null}',1,'m',1,1,0,NULL,'[]',1,'done',NULL,0.0,0.25,1,0,0,0,0,1800000000000,1800000000000,NULL);
INSERT INTO "attempts" VALUES(2,2,1,'{"payer": "key $ANTHROPIC_API_KEY", "billed": true, "model": null, "account": "3fa0f4b62bce082209a0363ec9648b6f", "seal": "2d27e6ac7c769b63d43c4647d65d246f", "variable_names": ["ANTHROPIC_API_KEY", "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST"], "sources": ["$ANTHROPIC_API_KEY"], "force_login": false, "login_endpoint": null}',1,'m',1,1,0,NULL,'[]',0,'failed','API Error: 400',0.0,0.0,1,0,0,0,0,1800000000000,1800000000000,NULL);
INSERT INTO "attempts" VALUES(3,3,2,'{"payer": "key $ANTHROPIC_API_KEY", "billed": true, "model": null, "account": "3fa0f4b62bce082209a0363ec9648b6f", "seal": "2d27e6ac7c769b63d43c4647d65d246f", "variable_names": ["ANTHROPIC_API_KEY", "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST"], "sources": ["$ANTHROPIC_API_KEY"], "force_login": false, "login_endpoint": null}',1,'m',1,1,0,NULL,'[]',1,'done',NULL,0.0,0.01,1,0,0,0,0,1800000000000,1800000000000,NULL);
CREATE TABLE dependencies (
    task_id INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    prerequisite_id INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    inherited INTEGER NOT NULL,
    crosses_projects INTEGER NOT NULL,
    PRIMARY KEY (task_id, prerequisite_id)
) WITHOUT ROWID;
INSERT INTO "dependencies" VALUES(4,3,0,0);
CREATE TABLE events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    time INTEGER NOT NULL,
    kind TEXT NOT NULL,
    project_id INTEGER NOT NULL,
    worker TEXT,
    task_id INTEGER,
    summary TEXT NOT NULL
);
INSERT INTO "events" VALUES(1,1800000000000,'project.started',1,NULL,NULL,'Started project');
INSERT INTO "events" VALUES(2,1800000000000,'task.queued',1,'w',1,'Task 1 queued: done');
INSERT INTO "events" VALUES(3,1800000000000,'task.queued',1,'w',2,'Task 2 queued: failed');
INSERT INTO "events" VALUES(4,1800000000000,'task.started',1,'w',1,'Task 1 started: done');
INSERT INTO "events" VALUES(5,1800000000000,'worker.state',1,'w',NULL,'PENDING: Starting claude');
INSERT INTO "events" VALUES(6,1800000000000,'worker.state',1,'w',NULL,'RUNNING');
INSERT INTO "events" VALUES(7,1800000000000,'text',1,'w',1,'naïve 日本語');
INSERT INTO "events" VALUES(8,1800000000000,'task.done',1,'w',1,'Task 1 done: naïve 日本語');
INSERT INTO "events" VALUES(9,1800000000000,'task.started',1,'w',2,'Task 2 started: failed');
INSERT INTO "events" VALUES(10,1800000000000,'worker.state',1,'w',NULL,'RUNNING');
INSERT INTO "events" VALUES(11,1800000000000,'worker.state',1,'w',NULL,'RUNNING: Stopping claude');
INSERT INTO "events" VALUES(12,1800000000000,'task.failed',1,'w',2,'Task 2 failed: API Error: 400');
INSERT INTO "events" VALUES(13,1800000000000,'worker.state',1,'w',NULL,'ERROR: API Error: 400');
INSERT INTO "events" VALUES(14,1800000000000,'request.opened',1,'w',2,'r1 failure: API Error: 400');
INSERT INTO "events" VALUES(15,1800000000000,'task.queued',1,'pool',3,'Task 3 queued: in review');
INSERT INTO "events" VALUES(16,1800000000000,'task.started',1,'pool-1',3,'Task 3 started: in review');
INSERT INTO "events" VALUES(17,1800000000000,'worker.state',1,'pool-1',NULL,'PENDING: Preparing the worktree');
INSERT INTO "events" VALUES(18,1800000000000,'worker.state',1,'pool-1',NULL,'PENDING: Starting claude');
INSERT INTO "events" VALUES(19,1800000000000,'worker.state',1,'pool-1',NULL,'RUNNING');
INSERT INTO "events" VALUES(20,1800000000000,'text',1,'pool-1',3,'finished');
INSERT INTO "events" VALUES(21,1800000000000,'worker.state',1,'pool-1',NULL,'CHECKING: Committing');
INSERT INTO "events" VALUES(22,1800000000000,'task.done',1,'pool-1',3,'Task 3 done: finished');
INSERT INTO "events" VALUES(23,1800000000000,'request.opened',1,'pool-1',3,'r2 review: in review (fleet/3-first: 0 files, +0 -0).');
INSERT INTO "events" VALUES(24,1800000000000,'worker.state',1,'pool-1',NULL,'IDLE');
INSERT INTO "events" VALUES(25,1800000000000,'task.queued',1,'pool',4,'Task 4 queued: nightly');
INSERT INTO "events" VALUES(26,1800000000000,'worker.state',1,'pool-1',NULL,'IDLE: Stopped: `fleet start` resumes it');
INSERT INTO "events" VALUES(27,1800000000000,'project.stopped',1,NULL,NULL,'Stopped project');
CREATE TABLE grants (
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    worker_id INTEGER NOT NULL,
    day TEXT NOT NULL,
    base_usd REAL NOT NULL,
    PRIMARY KEY (project_id, worker_id)
) WITHOUT ROWID;
CREATE TABLE holds (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    account TEXT NOT NULL UNIQUE,
    outcome TEXT NOT NULL,
    reason TEXT NOT NULL,
    until INTEGER NOT NULL,
    probes INTEGER NOT NULL,
    probing INTEGER NOT NULL
);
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
INSERT INTO "inbox" VALUES(1,1,1,2,'failure','worker 1',0,0,1800000000000,'API Error: 400','["retry", "skip"]','{}');
INSERT INTO "inbox" VALUES(2,1,2,3,'review',NULL,0,0,1800000000000,'in review (fleet/3-first: 0 files, +0 -0).','["merge", "revise", "discard"]','{"branch": "fleet/3-first", "base": "main", "remark": ""}');
CREATE TABLE inputs (
    id INTEGER PRIMARY KEY,
    launch_id INTEGER NOT NULL REFERENCES launches ON DELETE CASCADE,
    name TEXT NOT NULL,
    line TEXT NOT NULL
);
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    token TEXT NOT NULL,
    task_id INTEGER NOT NULL UNIQUE REFERENCES tasks,
    kind TEXT NOT NULL
);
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
CREATE TABLE notes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    task_id INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    text TEXT NOT NULL,
    uuid TEXT
);
CREATE TABLE outbox (
    peer_id INTEGER NOT NULL REFERENCES peers ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (peer_id, seq)
);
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
CREATE TABLE projects (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    root TEXT NOT NULL UNIQUE,
    settings TEXT NOT NULL,
    umask INTEGER NOT NULL,
    running INTEGER NOT NULL,
    notified_seq INTEGER NOT NULL
, membership TEXT);
INSERT INTO "projects" VALUES(1,'project','/srv/example/project','{"root": "/srv/example/project", "options": {"workers": null, "check": null, "merge": null, "one_shot": false, "added": []}, "config_path": "/srv/example/project/fleet.config.json", "max_running": null, "daily_budget_usd": null, "protected_paths": ["/srv/example/project/fleet.config.json", "/srv/example/project/fleet.config.local.json", "/srv/example/state/models.json", "/srv/example/state/config.json"], "key_variables": [], "notify_seals": []}',18,0,0,NULL);
CREATE TABLE replies (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    time INTEGER NOT NULL,
    command TEXT NOT NULL,
    result TEXT NOT NULL
);
CREATE TABLE rules (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    text TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    UNIQUE (project_id, text)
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
INSERT INTO "spending" VALUES(1,'2027-01-15',1,'m',0.25,0.0,0,0,0,0,1);
INSERT INTO "spending" VALUES(1,'2027-01-15',2,'m',0.01,0.0,0,0,0,0,1);
CREATE TABLE task_counts (
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    owner TEXT NOT NULL,
    state TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (project_id, owner, state)
) WITHOUT ROWID;
INSERT INTO "task_counts" VALUES(1,'pool','queued',1);
INSERT INTO "task_counts" VALUES(1,'pool-1','done',1);
INSERT INTO "task_counts" VALUES(1,'pool-1','running',0);
INSERT INTO "task_counts" VALUES(1,'w','done',1);
INSERT INTO "task_counts" VALUES(1,'w','failed',1);
INSERT INTO "task_counts" VALUES(1,'w','queued',0);
INSERT INTO "task_counts" VALUES(1,'w','running',0);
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
, errand TEXT, owes_report INTEGER NOT NULL DEFAULT 0);
INSERT INTO "tasks" VALUES(1,1,'w',NULL,'w/text:a4c3ed04a95a3da14a9d235c83d868bed7c0f45cf7f3faa751ee8f50598d2211:1','4ade5eb721ae9817',0,NULL,NULL,'main',NULL,1800000000000,'done',0,NULL,NULL,NULL,'w',NULL,'session-2',0,NULL,1,0,0,0,0,0,0,1,NULL,0.25,1,0.0,0.0,1800000000000,1800000000000,NULL,0,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,'done',NULL,NULL,'[]',NULL,'naïve 日本語',NULL,0);
INSERT INTO "tasks" VALUES(2,1,'w',NULL,'w/text:5d28a90f4498a81461efbaf6f628a19d9778390bb5c81a393dd936181cc3d826:1','488c76d2ffb05bb8',0,NULL,NULL,'main',NULL,1800000000000,'failed',0,NULL,NULL,NULL,'w',NULL,'session-2',1,NULL,1,0,0,0,0,0,0,0,NULL,0.0,1,0.0,0.0,1800000000000,1800000000000,NULL,0,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,'API Error: 400','failed',NULL,NULL,'[]',NULL,NULL,NULL,0);
INSERT INTO "tasks" VALUES(3,1,'pool','first',NULL,NULL,0,NULL,NULL,'main',NULL,1800000000000,'done',0,NULL,NULL,NULL,'pool-1',NULL,'session-5',0,NULL,1,0,0,0,0,0,0,1,NULL,0.01,1,0.0,0.0,1800000000000,1800000000000,'/srv/example/project/.git',1,'review','review',NULL,NULL,0,NULL,NULL,'{"checkout": "/srv/example/project", "path": "/srv/example/project/3-first", "cwd": "/srv/example/project/3-first", "branch": "fleet/3-first", "base": "main", "start": "a", "head": "b", "checked": null, "commits": [], "files": 0, "insertions": 0, "deletions": 0}',NULL,'in review',NULL,NULL,'[]',NULL,'finished',NULL,0);
INSERT INTO "tasks" VALUES(4,1,'pool',NULL,NULL,NULL,0,NULL,NULL,'main','0 3 29 2 *',1800000000000,'queued',0,1835406000000,NULL,NULL,NULL,NULL,NULL,1,NULL,0,0,0,0,0,0,0,0,NULL,0.0,1,0.0,0.0,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,'nightly',NULL,NULL,'[]',NULL,NULL,NULL,0);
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
INSERT INTO "workers" VALUES(1,1,'w','{"name": "w", "cwd": "/srv/example/project", "routes": [{"payer": "key $ANTHROPIC_API_KEY", "billed": true, "model": null, "account": "3fa0f4b62bce082209a0363ec9648b6f", "seal": "2d27e6ac7c769b63d43c4647d65d246f", "variable_names": ["ANTHROPIC_API_KEY", "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST"], "sources": ["$ANTHROPIC_API_KEY"], "force_login": false, "login_endpoint": null}], "args": [], "permissions": "auto", "allow": [], "allowed_paths": [], "context": null, "idle_seconds": 300, "park_seconds": 600, "retries": 2, "stall_seconds": 1800, "timeout_seconds": null, "task_budget_usd": null, "daily_budget_usd": null, "pool": null, "instance": null, "check": null, "check_rounds": 3, "check_seconds": 1800, "worktree": null, "base": null, "merge": "review", "copy": [], "on_worktree_create": null, "on_worktree_remove": null, "role": "worker", "max_teammates": 5, "member": null, "one_off": null, "desktop": null, "node": null}','off',0,NULL,NULL,NULL,'{}',NULL,'off',NULL,'error','API Error: 400',1800000000000,1800000000000,NULL,'session-2',NULL,2,0,1,0,0.25);
INSERT INTO "workers" VALUES(2,1,'pool-1','{"name": "pool-1", "cwd": "/srv/example/project", "routes": [{"payer": "key $ANTHROPIC_API_KEY", "billed": true, "model": null, "account": "3fa0f4b62bce082209a0363ec9648b6f", "seal": "2d27e6ac7c769b63d43c4647d65d246f", "variable_names": ["ANTHROPIC_API_KEY", "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST"], "sources": ["$ANTHROPIC_API_KEY"], "force_login": false, "login_endpoint": null}], "args": [], "permissions": "auto", "allow": [], "allowed_paths": [], "context": null, "idle_seconds": 300, "park_seconds": 600, "retries": 2, "stall_seconds": 1800, "timeout_seconds": null, "task_budget_usd": null, "daily_budget_usd": null, "pool": "pool", "instance": "pool", "check": null, "check_rounds": 3, "check_seconds": 1800, "worktree": true, "base": null, "merge": "review", "copy": [], "on_worktree_create": null, "on_worktree_remove": null, "role": "worker", "max_teammates": 5, "member": null, "one_off": null, "desktop": null, "node": null}','off',0,NULL,NULL,NULL,'{}',NULL,'off',NULL,'idle','Stopped: `fleet start` resumes it',1800000000000,1800000000000,NULL,NULL,NULL,NULL,0,0,0,0.01);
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
CREATE INDEX dependents ON dependencies (prerequisite_id);
CREATE INDEX dependencies_across ON dependencies (task_id) WHERE crosses_projects = 1;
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
CREATE INDEX attempts_of_task ON attempts (task_id);
CREATE INDEX attempts_of_worker ON attempts (worker_id);
CREATE UNIQUE INDEX attempts_open ON attempts (worker_id) WHERE finished_at IS NULL;
CREATE INDEX notes_of_task ON notes (task_id);
CREATE INDEX inputs_of_launch ON inputs (launch_id, name);
CREATE INDEX inbox_of_worker ON inbox (worker_id, kind);
CREATE INDEX inbox_of_project ON inbox (project_id);
CREATE INDEX inbox_of_task ON inbox (task_id);
CREATE INDEX inbox_by_reference ON inbox (reference);
CREATE INDEX events_of_project ON events (project_id);
CREATE INDEX events_of_worker ON events (project_id, worker);
CREATE INDEX events_of_task ON events (task_id) WHERE task_id IS NOT NULL;
CREATE INDEX replies_by_age ON replies (time);
CREATE INDEX tasks_of_hub ON tasks (project_id, queue) WHERE owes_report = 1;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('projects',1);
INSERT INTO "sqlite_sequence" VALUES('events',27);
INSERT INTO "sqlite_sequence" VALUES('workers',2);
INSERT INTO "sqlite_sequence" VALUES('tasks',4);
INSERT INTO "sqlite_sequence" VALUES('attempts',3);
INSERT INTO "sqlite_sequence" VALUES('launches',2);
INSERT INTO "sqlite_sequence" VALUES('inbox',2);
INSERT INTO "sqlite_sequence" VALUES('jobs',2);
COMMIT;
PRAGMA user_version = 2;
