// 100 Gb/s with thousands of VFs: for simulation, ASICs and large FPGAs.
package profile_pkg;
  localparam int unsigned DataBytes = 64;  // Width of the datapath: 8, 16, 32 or 64.
  localparam int unsigned HasAxi = 0;  // The top: 0 for hca_pcie, 1 for hca_axi.

  localparam int unsigned NumVfs = 2048;
  localparam int unsigned PfVectors = 64;
  localparam int unsigned VfVectors = 4;
  localparam int unsigned NumTags = 256;  // PCIe reads in flight.
  // VF registers: 0 mixed, 1 flip-flops, 2 SRAM, 3 firmware.
  localparam int unsigned VfStorage = 0;
  localparam int unsigned VfMemoryWait = 0;  // Wait states of their SRAM, as if it were off chip.

  localparam int unsigned NumQps = 16384;
  localparam int unsigned NumCqs = 16384;
  localparam int unsigned NumKeys = 16384;
  localparam int unsigned QueuePages = 131072;  // 4 KiB pages of all send and receive rings.
  localparam int unsigned CqPages = 32768;  // 4 KiB pages of all completion rings.
  localparam int unsigned ReadRecords = 32768;  // Incoming READs, reserved when a QP connects.
  localparam int unsigned NumAddresses = 4096;  // Address handles for datagrams.
  localparam int unsigned SteeringEntries = 8192;  // Addresses of QP 1s, and group members.

  // A feature at 0 is left out.
  localparam int unsigned NumSrqs = 1024;  // Shared receive queues,
  localparam int unsigned SrqEntries = 131072;  // and the WQEs of them all.
  localparam int unsigned GroupMembers = 1024;  // Attachments of a QP to a multicast group.
  localparam int unsigned HasAtomics = 1;
  localparam int unsigned HasFastKeys = 1;  // Fast registration and invalidation.
  localparam int unsigned HasIpv6 = 1;
  localparam int unsigned HasVlan = 1;
  localparam int unsigned HasChecksums = 1;
  // Raw Ethernet queues, by their longest frame: 1,518 to 12,288. They need HasIpv6 and HasVlan.
  localparam int unsigned RawFrameBytes = 9216;
  // Weights, rate caps and the embedded switch. They need DataBytes 64 and TxBufferBytes 65536.
  localparam int unsigned HasSharing = 1;
  localparam int unsigned HasCongestionControl = 1;  // ECN, DCQCN and PFC. It needs HasSharing.
  localparam int unsigned DataVls = 4;  // InfiniBand, 2, 4 or 8. It needs HasIpv6, HasSharing.

  localparam int unsigned SendSlots = 64;  // QPs with WQEs on chip at one time.
  localparam int unsigned SlotBlocks = 64;  // 64-byte WQE blocks in each slot.
  // Unacknowledged requests: one a QP, the rest shared.
  localparam int unsigned SendRecords = 20480;
  localparam int unsigned SendWindow = 256;  // Unacknowledged requests of one QP.
  localparam int unsigned PipelinePackets = 64;  // Packets waiting for DMA, each way.
  localparam int unsigned TlbLines = 1024;  // Of eight pages, each way.

  localparam int unsigned TxFetchBytes = 16384;  // Payload being read from the host.
  localparam int unsigned TxBufferBytes = 65536;  // Whole frames waiting for each destination.
  localparam int unsigned RxBufferBytes = 65536;  // Checked frames waiting for the host.
  localparam int unsigned RxPackets = 256;  // Their descriptors: a power of two.
  localparam int unsigned FirmwareBytes = 3670016;
endpackage
