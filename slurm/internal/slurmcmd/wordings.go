package slurmcmd

import (
	"slices"
	"strings"
)

// wordings sorts what Slurm's commands say when they fail, for the releases from
// 22.05 on: the texts of Slurm's error numbers that a client can be given, the
// names of limits that sbatch prints before them, and the clients' own complaints.
//
// The first row with a match decides. A command may report several tries, and
// one unclear try leaves the whole call unclear.
var wordings = []struct {
	kind  Kind
	scope Scope
	texts []string
}{
	// Wait, and look before submitting again. An answer can fail to authenticate as well as a request.
	{Unclear, EveryJob, []string{
		"Socket timed out", "(send failure)", "(receive failure)", "(shutdown failure)", "Zero Bytes were transmitted",
		"Message send failure", "Message receive failure", "Communication shutdown failure", "Unexpected message received",
		"Unexpected missing socket error", "Insane message length", "Header lengths are longer than data received",
		"Received zero length message", "Received message length < 0", "Failed to send entire message",
		"Unable to process incoming", "Unable to process outgoing", "Read would block", "Write would block",
		"Connection forced closed", "Connection timed out", "delayed socket error", "Process is shutting down",
		"Connection reset by peer", "Transport endpoint is not connected", "Broken pipe", "Interrupted system call",
		"Operation now in progress",
		"Protocol authentication error", "Munge encode failed", "Munge decode failed", "Invalid authentication credential",
		"Authentication credential invalid", "Authentication credential expired", "Failed to connect to authentication agent",
		"Failed to open authentication public key", "Cannot unpack credential", "Token Generation failed", "Authentication failure",
		"Unable to query kernel for socket peer credential",
	}},
	// Wait: the request has not arrived.
	{Unreachable, EveryJob, []string{
		"Unable to contact slurm controller", "Communication connection failure", "in standby mode", "Rate limit exceeded",
		"Connection rejected by handler", "Connection refused", "No route to host", "Network is unreachable",
		"Can't find an address", "Unable to establish control machine address", "Unable to resolve \"",
		"Problem talking to the database", "persistent connection", "Unable to connect to database",
		"Database connection reference is invalid",
		"Job can not be altered now", "Job update not available right now", "Job locked by another sibling",
	}},
	{Disabled, EveryJob, []string{"accounting storage is disabled"}},
	{TooLarge, ThisRequest, []string{"Invalid job array specification"}},

	// Wait for room. "Job violates accounting/QOS policy (job submit limit, …)" is said
	// of every limit, and only the name before it tells those that pass as jobs end.
	{Full, ThisPlace, []string{"MaxSubmitJob", "GrpSubmitJob"}},
	{Full, EveryJob, []string{"Resource temporarily unavailable", "Unable to create job record", "MaxJobCount limit reached"}},
	// Wait until jobs are taken again.
	{Closed, EveryJob, []string{
		"System submissions disabled", "Requested operation is presently disabled", "I/O error writing script/environment to file",
		"Error generating job credential", "Duplicate job id", "Cannot allocate memory", "Reached jobs per hour limit",
	}},
	{Closed, ThisPlace, []string{
		"Required partition not available", "Partition in DOWN state", "Requested reservation not usable now",
		"Requested reservation is in use", "due to maintenance reservation", "breached requested QOS usage threshold",
	}},
	{Closed, ThisRequest, []string{
		"Requested nodes are busy", "Required node not available", "Required ports are in use", "Licenses currently unavailable",
		"Waiting for burst buffer", "Switch resources currently not available", "Max powered up nodes reached",
		"Immediate execution impossible", "Job can not start immediately", "PrologSlurmctld is still running",
		"Reboot already in progress", "Required nodes lack available resources",
	}},

	// The run.
	{Refused, EveryJob, []string{
		"Incompatible versions of client and server", "Incompatible plugin version", "I/O stream version number error",
		"Could not establish a configuration source", "Unable to process configuration file", "ConfigLess mode is disabled",
		"Plugin initialization failed", "Plugin has invalid format", "Plugin missing required symbol", "Required plugin type not loaded",
		"Plugin file not found", "Plugin access denied", "Dlopen of plugin file failed", "Plugin init() callback failed",
		"Plugin name/type/version symbol missing", "TLS missing but required", "Rejecting authentication of user nobody",
		"Invalid user id", "Invalid user ID", "Invalid group id", "Invalid group ID", "Unable to resolve user ID", "Unable to resolve group ID",
		"Job script not specified", "Environment is missing in job", "without the current working directory", "getcwd failed",
		"Pathname of a file, directory or other parameter too long",
	}},
	// The run, unless the tasks have chosen where they go.
	{Refused, ThisPlace, []string{
		"Invalid partition name specified", "No partition specified or system default partition", "not permitted to use this partition",
		"Multiple partition job request not supported", "Invalid account or account/partition combination", "Invalid or unknown association",
		"Invalid qos specification", "Invalid QOS specification", "Access denied to requested reservation", "Requested reservation is invalid",
		"Invalid cluster name", "No eligible clusters for federated job", "can't be reached now, or it is an invalid entry",
	}},

	// This request.
	{Refused, ThisRequest, []string{
		"Job violates accounting/QOS policy", // after the name of a limit on a job's size, such as QOSMaxMemoryPerJob
		"Requested node configuration is not available", "Requested partition configuration not available",
		"Requested topology configuration is not available", "Requested nodes not in this partition", "Invalid node name specified",
		"Memory specification can not be satisfied", "Memory required by task is not available",
		"More processors requested than permitted", "Requested more tasks than available processors", "more threads per core than",
		"specification invalid", // of the count of nodes, CPUs or tasks, or of their distribution
		"Job size specification needs to be provided", "Requested time limit is invalid", "Invalid time specified",
		"Invalid time-min specification", "Time limit specification required",
		"Invalid generic resource (gres)", "Duplicate generic resource (gres)", "Invalid GRES specification", "GRES option unsupported",
		"Insufficient GRES available", "Invalid Trackable RESource", "RestrictedCoresPerGPU",
		"Invalid feature specification", "Invalid preferred feature", "Invalid cluster feature", "Invalid extra constraints",
		"Job --batch option is invalid", "Multiple KNL NUMA", "Invalid KNL configuration",
		"Invalid license specification", "Invalid wckey specification", "Invalid mcs_label", "Invalid accounting frequency",
		"Job dependency problem", "Circular job dependency", "Burst Buffer", "Requires more ports than can be reserved",
		"does not permit arbitrary task distribution", "Error configuring interconnect", "X11 forwarding not available",
		"Invalid container id", "Container support is not configured", "Invalid configuration for external job",
		"Preemption is required but is disabled", "Requested operation not supported on this system",
		"do not fit topology", "topology unit", "during topology allocation", "No available nodes in topology",
		"unrecognized option", "is ambiguous", "requires an argument", "doesn't allow an argument", "Invalid --", "Invalid numeric value",
		"mutually exclusive",
	}},
}

// classify sorts what a failed command said. The rest is refused with the scope
// [Unknown]. That is right for "Unspecified error", "Access/permission denied", "Slurm
// internal error" and Lua's failures, which a plugin may give for one job or for all.
func classify(text string) (Kind, Scope) {
	for _, w := range wordings {
		if slices.ContainsFunc(w.texts, func(part string) bool { return strings.Contains(text, part) }) {
			return w.kind, w.scope
		}
	}
	return Refused, Unknown
}

// Hopeless reports whether a job's reason for waiting is a limit on one job,
// which no other job's end lifts.
func Hopeless(reason string) bool {
	switch reason {
	case "PartitionTimeLimit", "PartitionNodeLimit", "PartitionConfig", "BadConstraints", "MaxMemPerLimit":
		return true
	}
	return ByAccounts(reason) && (strings.Contains(reason, "PerJob") || strings.Contains(reason, "PerNode") || strings.HasPrefix(reason, "QOSMin"))
}

// ByAccounts reports whether a job's reason for waiting is a limit of a QOS or an association.
func ByAccounts(reason string) bool {
	return strings.HasPrefix(reason, "QOS") || strings.HasPrefix(reason, "Assoc") || strings.HasSuffix(reason, "PerAccount")
}
