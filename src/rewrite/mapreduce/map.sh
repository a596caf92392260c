#!/bin/sh
# What each map runs. The argument is the driver's version.
# shellcheck disable=SC2154 # Streaming exports the job's settings.

found=$(./combiner --version 2>&1 </dev/null)
if [ "$found" != "combiner $1" ]; then
    # Of all that a map says, only counters come back to the client.
    echo "$found" >&2
    cause=$(echo "$found" | sed -e 's/ (required by.*//' -e 's/.*: //' -e 'y/,/ /' -e q)
    echo "reporter:counter:combiner,cannot start: $cause,1" >&2
    exit 0
fi

unset HADOOP_CONF_DIR HADOOP_HOME
export HADOOP_USER_NAME="$mapreduce_job_user_name"
exec ./combiner map brief.json "$mapreduce_task_partition"
