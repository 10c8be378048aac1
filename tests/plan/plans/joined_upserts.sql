CREATE TABLE upserts (id BIGINT, k STRING, v INT, PRIMARY KEY (id) NOT ENFORCED) WITH ('connector' = 'recorded', 'changelog' = 'upsert');

CREATE TABLE labels (id BIGINT, label STRING, PRIMARY KEY (id) NOT ENFORCED) WITH ('connector' = 'recorded', 'changelog' = 'upsert');

CREATE TABLE results (id BIGINT, k STRING, label STRING, PRIMARY KEY (id) NOT ENFORCED) WITH ('connector' = 'recorded', 'changelog' = 'upsert');

INSERT INTO results SELECT u.id, u.k, l.label FROM upserts u LEFT JOIN labels l ON u.id = l.id;
