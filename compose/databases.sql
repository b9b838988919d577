-- Runs once, on an empty volume. Each role can connect only to its own databases.
\getenv countersign_password COUNTERSIGN_DB_PASSWORD
\getenv temporal_password TEMPORAL_DB_PASSWORD

CREATE ROLE countersign LOGIN PASSWORD :'countersign_password';
CREATE ROLE temporal LOGIN PASSWORD :'temporal_password';
CREATE DATABASE countersign OWNER countersign;
CREATE DATABASE temporal OWNER temporal;
CREATE DATABASE temporal_visibility OWNER temporal;
REVOKE ALL ON DATABASE countersign, temporal, temporal_visibility FROM PUBLIC;
