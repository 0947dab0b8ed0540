# Runs Java directly, because the image's own scripts write to its root file system.
set -eu
settings=/etc/berth-kafka/server.properties
# From a file, so that the passwords are in no process's command line.
{
  echo kafka.tools.StorageTool format --ignore-formatted --cluster-id=berthBundledKafkaLog0A "--config=$settings"
  cat /run/kafka/users
} > /run/kafka/format
java @/run/kafka/format
exec java -Xmx512m -XX:+ExitOnOutOfMemoryError -Dlog4j2.level=INFO kafka.Kafka "$settings"
