using System;
using System.Collections.Generic;
using System.Linq;
using Ambit.Wire;
using Harbour;

namespace Ambit.Tests
{
    /// <summary>An owner's writes are made again after a reconnect, and this SDK does not apply edits itself.</summary>
    internal static class RewriteTests
    {
        public static void AWriteGoesAheadOfAnEditThatWasMadeAfterItDuringAnOutage()
        {
            (Rig rig, Sailor me) = Owner();
            me.Signal = 2;
            rig.Cut();
            rig.Client.Send(new SetCommand(me.Id) { Edits = { Sailor.Fields.Signal.Add(1) } });
            Assert.Equal("write signal, edit signal", SentOnReconnect(rig));
        }

        public static void AWriteIsNotRepeatedOverAnEditThatMayHaveBeenApplied()
        {
            (Rig rig, Sailor me) = Owner();
            me.Move(new Point(1, 0, 0));
            (me.Signal, me.Motto) = (2, "on");
            rig.Client.Send(new SetCommand(me.Id) { Position = new Point(2, 0, 0), Edits = { Sailor.Fields.Signal.Add(1) }, Key = "once" });
            rig.Cut();
            Assert.Equal("move edit signal, write motto", SentOnReconnect(rig));
        }

        public static void AWriteOutlastsAnEditThatGaveUpWaiting()
        {
            (Rig rig, Sailor me) = Owner();
            rig.Cut();
            me.Signal = 2;
            rig.Client.Send(new SetCommand(me.Id) { Edits = { Sailor.Fields.Signal.Add(1) } });
            rig.Now += TimeSpan.FromSeconds(11);
            rig.Client.Poll();
            Assert.Equal("write signal", SentOnReconnect(rig, afterMs: 0));
        }

        public static void AWriteThatCannotBeRepeatedYieldsToTheGatewayAndIsReported()
        {
            (Rig rig, Sailor me) = Owner();
            var refusals = new List<ErrorCode>();
            rig.Client.Refused += error => refusals.Add(error.Code);
            rig.Cut();
            me.Motto = new string('a', 8 << 20);
            Assert.Equal("", SentOnReconnect(rig));
            rig.Receive(new FrameWriter().Add(rig.Client.Session!.Schema, "Sailor", 0, "ann").Finish().Concat(ViewArrives()).ToArray());
            Assert.Equal((true, 0, ErrorCode.TooLarge), (me.IsInView, me.Motto.Length, refusals.SingleOrDefault()));
        }

        /// <summary>It has a view, so that its sailor outlasts a reconnect.</summary>
        private static (Rig, Sailor) Owner()
        {
            Rig rig = Rig.InHarbour();
            rig.Client.Send(Command.Follow(new EntityId(1)));
            rig.Receive(new FrameWriter().Add(rig.Client.Session!.Schema, "Sailor", 0, "ann").Finish().Concat(ViewArrives()).ToArray());
            return (rig, (Sailor)rig.Client.Entities.Single());
        }

        private static byte[] ViewArrives() =>
            new ProtoWriter().Bytes(3, new ProtoWriter().Number(1, 1).Written).Bytes(2, new ProtoWriter().Number(3, 1).Written).Written.ToArray();

        /// <summary>Returns the parts of each Set that follows the new Welcome.</summary>
        private static string SentOnReconnect(Rig rig, int afterMs = 500)
        {
            var sets = new List<Records>();
            rig.Now += TimeSpan.FromMilliseconds(afterMs);
            rig.Client.Poll();
            rig.Sent = (_, message) => sets.AddRange(new Records(message).Each(3, command => command.Message[5]).Where(set => set.Exists).Select(set => set.Message));
            rig.Receive(Rig.HarbourWelcome);
            return string.Join(", ", sets.Select(set => string.Join(" ",
                set.Each(1, _ => "move").Concat(set.Each(2, write => $"write {write.Message[1].Text}")).Concat(set.Each(5, edit => $"edit {edit.Message[1].Text}")))));
        }
    }
}
