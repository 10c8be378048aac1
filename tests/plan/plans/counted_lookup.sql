CREATE TABLE changes (id BIGINT, k STRING, v INT, pt AS PROCTIME()) WITH ('connector' = 'recorded', 'changelog' = 'retract');

CREATE TABLE dims (id BIGINT, k STRING, v INT) WITH ('connector' = 'recorded');

CREATE TABLE results (k STRING, n BIGINT) WITH ('connector' = 'recorded', 'changelog' = 'retract');

INSERT INTO results SELECT c.k, COUNT(*) FROM changes c JOIN dims FOR SYSTEM_TIME AS OF c.pt d ON c.id = d.id GROUP BY c.k;
