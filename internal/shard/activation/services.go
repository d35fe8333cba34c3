package activation

import (
	"context"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
)

// A core cannot block, so a group that has an outside service to call sends an envelope with ROUTE_SERVICE, which its
// shell carries out. The answer is ordinary mail. It finds the group after a migration, and the group calls again if it is lost.

// CallService makes one attempt at such an envelope's call, and returns the mail that answers it. It blocks.
func CallService(ctx context.Context, env grain.Env, envelope *nodepb.Envelope) *nodepb.Envelope {
	call := envelope.GetServiceCall()
	service := env.World.Logic.ServiceNamed(call.GetService())
	ctx, cancel := context.WithTimeout(ctx, service.Timeout)
	defer cancel()
	result, failure := service.Run(ctx, call.GetKey(), call.GetArgs())
	return serviceAnswer(envelope, result, failure)
}

// PutOffService returns the mail that answers a call for which the shell has no room. No answer of a service has its code.
func PutOffService(envelope *nodepb.Envelope) *nodepb.Envelope {
	return serviceAnswer(envelope, "", clientpb.Failf(clientpb.Code_CODE_RATE_LIMITED, "the shard has too many calls to the service under way"))
}

func serviceAnswer(call *nodepb.Envelope, result string, failure *clientpb.Failure) *nodepb.Envelope {
	answer := grain.ReplyTo(call)
	answer.Body = &nodepb.Envelope_ServiceAnswer{ServiceAnswer: &nodepb.ServiceAnswer{Key: call.GetServiceCall().GetKey(), Result: result, Failure: failure}}
	return answer
}
