// The SR-IOV adapter inside an ECP5-85F. card.sv says what each size means.
package profile_pkg;
  localparam int unsigned DataBytes = 8;
  localparam int unsigned HasAxi = 0;

  localparam int unsigned NumVfs = 64;
  localparam int unsigned PfVectors = 8;
  localparam int unsigned VfVectors = 2;
  localparam int unsigned NumTags = 32;
  localparam int unsigned VfStorage = 0;
  localparam int unsigned VfMemoryWait = 0;

  localparam int unsigned NumQps = 128;
  localparam int unsigned NumCqs = 128;
  localparam int unsigned NumKeys = 128;
  localparam int unsigned QueuePages = 512;
  localparam int unsigned CqPages = 512;
  localparam int unsigned ReadRecords = 512;
  localparam int unsigned NumAddresses = 64;
  localparam int unsigned SteeringEntries = 64;

  localparam int unsigned NumSrqs = 0;
  localparam int unsigned SrqEntries = 0;
  localparam int unsigned GroupMembers = 0;
  localparam int unsigned HasAtomics = 0;
  localparam int unsigned HasFastKeys = 0;
  localparam int unsigned HasIpv6 = 0;
  localparam int unsigned HasVlan = 0;
  localparam int unsigned HasChecksums = 0;
  localparam int unsigned RawFrameBytes = 0;
  localparam int unsigned HasSharing = 0;
  localparam int unsigned HasCongestionControl = 0;
  localparam int unsigned DataVls = 0;

  localparam int unsigned SendSlots = 4;
  localparam int unsigned SlotBlocks = 16;
  localparam int unsigned SendRecords = 512;
  localparam int unsigned SendWindow = 64;
  localparam int unsigned PipelinePackets = 16;
  localparam int unsigned TlbLines = 16;

  localparam int unsigned TxFetchBytes = 8192;
  localparam int unsigned TxBufferBytes = 8192;
  localparam int unsigned RxBufferBytes = 16384;
  localparam int unsigned RxPackets = 16;
  localparam int unsigned FirmwareBytes = 65536;
endpackage
